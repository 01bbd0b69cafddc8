#include "api/services/concurrency/lock_call.h"

#include <skiff/error.h>

#include "api/wire/errors.h"

namespace skiff {

absl::Status AsUnknown(const absl::Status& error) {
  if (absl::IsUnavailable(error) || IsError(error, Error::kTooManyRequests)) return error;
  return absl::UnknownError(ToWire(error).message());
}

Reply WithUnknownErrors(Reply reply) {
  return [reply = std::move(reply)](absl::StatusOr<std::string> outcome) mutable {
    outcome.ok() ? reply(std::move(outcome)) : reply(AsUnknown(outcome.status()));
  };
}

void Contender::Contend(std::string name, LeaseId lease, std::optional<std::string> value) {
  name_ = std::move(name);
  lease_ = lease;
  value_ = std::move(value);
  if (lease_) return Claim(stream().caller());
  backend_.engine->leases().Grant(stream().caller(), lock_recipe::kDefaultTtl, LeaseId(),
                                  Resume([this](const absl::StatusOr<LeaseResponse>& granted) {
                                    if (!granted.ok()) return Fail(granted.status());
                                    lease_ = granted->id;
                                    Claim(Patient(stream().caller()));
                                  }));
}

void Contender::Claim(const Caller& caller) {
  shared_.claims->Take(*backend_.engine, name_, lease_,
                       Resume([this, caller](std::shared_ptr<Claims::Claim> claim) {
                         claim_ = std::move(claim);
                         Join(caller);
                       }));
}

void Contender::Join(const Caller& caller) {
  auto resume = Resume([this](const absl::StatusOr<TxnResponse>& join) {
    join.ok() ? MaybeProclaim(*join) : Fail(join.status());
  });
  // The write has its own hold on the claim, since the client may leave before it is over.
  backend_.engine->keys().Txn(
      caller, lock_recipe::Join(name_, lease_, value_.value_or("")),
      [claim = claim_, resume = std::move(resume)](absl::StatusOr<TxnResponse> join) mutable {
        if (join.ok()) claim->Record(lock_recipe::ReadJoin(*join));
        claim.reset();
        resume(std::move(join));
      });
}

void Contender::MaybeProclaim(const TxnResponse& join) {
  joined_ = lock_recipe::ReadJoin(join);
  std::optional<std::string> value = std::exchange(value_, std::nullopt);
  if (joined_.is_new || !value || *value == lock_recipe::ReadOldValue(join)) return Wait();
  backend_.engine->keys().Txn(Patient(stream().caller()),
                              lock_recipe::Proclaim(joined_.place, lease_, *std::move(value)),
                              Resume([this](const absl::StatusOr<TxnResponse>& stored) {
                                if (!stored.ok()) return Fail(stored.status());
                                stored->succeeded ? Wait() : Fail(Expired());
                              }));
}

void Contender::Wait() {
  if (joined_.is_alone) return Succeed(joined_.revision);
  ticket_ = shared_.room->Wait(*backend_.engine, stream().executor(), name_, joined_.place,
                               Resume([this](const absl::StatusOr<Nothing>& woken) {
                                 woken.ok() ? Confirm() : Fail(woken.status());
                               }));
}

// The place is first or gone, and a place that has gone never comes back. The caller was cleared on
// joining, and its token may have expired during the wait.
void Contender::Confirm() {
  backend_.engine->keys().Txn(TheNode(), lock_recipe::Confirm(joined_.place),
                              Resume([this](const absl::StatusOr<TxnResponse>& found) {
                                if (!found.ok()) return Fail(found.status());
                                found->succeeded ? Succeed(found->revision) : Fail(Expired());
                              }));
}

void Contender::Succeed(Revision confirmed) {
  claim_->Keep(joined_.place);
  stream().Write(EncodeReply({name_, lease_, joined_, confirmed}));
  stream().Finish(absl::OkStatus());
}

}  // namespace skiff
