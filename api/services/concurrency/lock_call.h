#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "api/rpc/method.h"
#include "api/rpc/server_context.h"
#include "api/services/concurrency/lock_key_refs.h"
#include "api/services/concurrency/lock_wait_queues.h"
#include "lease/concurrency/lock_recipe.h"

namespace skiff {

// etcd gives every error of these two services the code Unknown. We do too, except for those that
// tell a client to try again.
absl::Status AsUnknown(const absl::Status& error);
Reply WithUnknownErrors(Reply reply);

// A call to Lock or Campaign. It puts a waiter key, and replies when that key is the oldest. If it
// ends in any other way, it leaves the queue.
class LockCall : public StreamHandler {
 public:
  // What the calls of one method have in common.
  struct Shared {
    std::shared_ptr<LockKeyRefs> key_refs = std::make_shared<LockKeyRefs>();
    std::shared_ptr<LockWaitQueues> queues = std::make_shared<LockWaitQueues>();
  };

  LockCall(ServerContext& context, Stream& stream, Shared shared)
      : StreamHandler(stream), context_(context), shared_(std::move(shared)) {}

 protected:
  struct Acquired {
    std::string name;
    LeaseId lease;
    lock_recipe::Joined joined;
    Revision confirmed;  // The revision at which its key was seen to be the oldest.
  };

  const ServerContext& context() const { return context_; }

  // If `lease` is zero, one is granted. If the lease already has a key, `value` replaces its value.
  void Acquire(std::string name, LeaseId lease, std::optional<std::string> value);

  virtual std::string EncodeReply(const Acquired& acquired) const = 0;
  // The error for a waiter whose key was deleted while it waited.
  virtual absl::Status Expired() const = 0;

 private:
  void RefKey(const Caller& caller);
  void Join(const Caller& caller);
  void MaybeProclaim(const TxnResponse& join);
  void Wait();
  void Confirm();
  void Succeed(Revision confirmed);
  void Fail(const absl::Status& error) { stream().Finish(AsUnknown(error)); }

  ServerContext& context_;
  const Shared shared_;
  std::string name_;
  LeaseId lease_;
  std::optional<std::string> value_;  // Until it is stored.
  lock_recipe::Joined joined_;
  std::shared_ptr<LockKeyRefs::KeyRef> key_ref_;
  LockWaitQueues::WaitHandle wait_handle_;
};

template <typename Handler>
Method LockMethod(const char* path) {
  return {.path = path,
          .stream = [shared = LockCall::Shared()](ServerContext& context, Stream& stream) {
            return std::make_shared<Handler>(context, stream, shared);
          }};
}

}  // namespace skiff
