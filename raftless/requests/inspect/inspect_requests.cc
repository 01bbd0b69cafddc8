#include "raftless/requests/inspect/inspect_requests.h"

#include <skiff/error.h>

#include <memory>
#include <optional>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

// Checks the request, and settles its limit.
absl::Status Prepare(const AuthDecision& decision, int64_t& limit) {
  SKIFF_ASSIGN(limit, inspect::RowsFor(limit));
  return decision.status();
}

// Unlike ForAnyUser(), this refuses a stale token, as every check of a key does.
AuthDecision ForAnyReader(Authorizer& authorizer, const Caller& caller) {
  return authorizer.If(caller,
                       [](const Access& access) { return access.ReadableFrom("").status(); });
}

// Runs a copy of `fresh` as a scan. If it cannot reserve what it holds between steps, it drops
// everything, waits, and starts again.
template <typename Lister, typename Answer>
void RunLister(Dispatcher& dispatcher, const Caller& caller, std::shared_ptr<PinnedView> view,
               Lister fresh, Done<Answer> done) {
  MemoryBudget& memory = dispatcher.memory();
  auto step = [&memory, fresh = std::move(fresh), lister = std::optional<Lister>(),
               charge = memory.Add(0, caller.account)](
                  Reader& reader, Answer& answer) mutable -> absl::StatusOr<bool> {
    if (!lister) lister.emplace(fresh);
    SKIFF_ASSIGN(const bool is_complete, lister->Step(reader, answer));
    const int64_t more_bytes = lister->bytes() - charge.bytes();
    if (is_complete || more_bytes <= 0 || memory.TryReserve(charge, more_bytes)) return is_complete;
    lister.reset();
    answer = {};
    charge.Resize(0);
    return MakeError(Error::kTooManyRequests);
  };
  dispatcher.ScanFor<Answer>(caller, std::move(view), std::move(step), std::move(done));
}

}  // namespace

void InspectRequests::Usage(const Caller& caller, UsageRequest request, Done<UsageReport> done) {
  const absl::Status ready = Prepare(dispatcher_.authorizer().ForAdmin(caller), request.limit);
  if (!ready.ok()) return done(ready);
  RunLister(dispatcher_, caller, dispatcher_.PinNewestView(), UsageLister(std::move(request)),
            std::move(done));
}

void InspectRequests::Locks(const Caller& caller, LocksRequest request, Done<LocksReport> done) {
  const absl::Status ready = Prepare(dispatcher_.authorizer().ForAdmin(caller), request.limit);
  if (!ready.ok()) return done(ready);
  RunLister(dispatcher_, caller, dispatcher_.PinNewestView(),
            LockLister(std::move(request), lessor_), std::move(done));
}

void InspectRequests::Browse(const Caller& caller, BrowseRequest request, Done<BrowsePage> done) {
  const AuthDecision decision = ForAnyReader(dispatcher_.authorizer(), caller);
  const absl::Status ready = Prepare(decision, request.limit);
  if (!ready.ok()) return done(ready);
  RunLister(dispatcher_, caller, nullptr, ChildLister(std::move(request), decision.access()),
            std::move(done));
}

void InspectRequests::Leases(const Caller& caller, LeasesRequest request, Done<LeasesPage> done) {
  const AuthDecision decision = ForAnyReader(dispatcher_.authorizer(), caller);
  const absl::Status ready = Prepare(decision, request.limit);
  if (!ready.ok()) return done(ready);
  RunLister(dispatcher_, caller, nullptr, LeaseLister(request, decision.access(), lessor_),
            std::move(done));
}

}  // namespace skiff
