#include <utility>

#include "api/services/concurrency/concurrency.h"
#include "api/services/concurrency/lock_call.h"
#include "skiff/proto/lock.pb.h"

namespace skiff {
namespace {

class LockHandler final : public LockCall {
 public:
  using LockCall::LockCall;

  void OnMessage(std::string_view bytes) override {
    v3lockpb::LockRequest request;
    if (absl::Status parsed = Parse(bytes, request); !parsed.ok()) return stream().Finish(parsed);
    Acquire(std::move(*request.mutable_name()), LeaseId(request.lease()), std::nullopt);
  }

 private:
  std::string EncodeReply(const Acquired& acquired) const override {
    v3lockpb::LockResponse message;
    context().FillHeader(acquired.confirmed, *message.mutable_header());
    message.set_key(acquired.joined.waiter.key);
    return message.SerializeAsString();
  }

  absl::Status Expired() const override { return absl::UnknownError("mutex: session is expired"); }
};

void Unlock(ServerContext& context, const Caller& caller, v3lockpb::UnlockRequest& request,
            Reply reply) {
  const auto fill = [&context](const DeleteResponse& deleted, auto& message) {
    context.FillHeader(deleted.revision, *message.mutable_header());
  };
  context.engine->keys().Delete(
      caller, {.keys = std::move(*request.mutable_key())},
      ReplyWith<v3lockpb::UnlockResponse>(WithUnknownErrors(std::move(reply)), fill));
}

}  // namespace

Methods LockService() {
  return {
      LockMethod<LockHandler>("/v3lockpb.Lock/Lock"),
      Unary("/v3lockpb.Lock/Unlock", Unlock),
  };
}

}  // namespace skiff
