#pragma once

#include <map>
#include <memory>
#include <string>

#include "api/rpc/stream.h"
#include "lease/concurrency/lock_recipe.h"
#include "raftless/engine.h"
#include "store/base/mutex.h"

namespace skiff {

// The queues in which one server's Lock and Campaign calls wait. Any thread may call.
//
// On its own, each waiter would search all the lock's keys for its predecessor, on joining and
// again on waking. Here all who wait for a name share one watch and one copy of its keys, so
// joining and leaving cost O(log n), and a release wakes only the next waiter.
class LockWaitQueues : public std::enable_shared_from_this<LockWaitQueues> {
 public:
  // Destroying it ends the wait.
  using WaitHandle = std::shared_ptr<void>;

  // Calls `done`, on any thread, once `waiter_key` is either the oldest or deleted. The keys are
  // read with the node's own permissions, so the caller must have shown that it may read them, as
  // lock_recipe::Join() does. The queue may run its work on `executor`.
  WaitHandle Wait(Engine& engine, std::shared_ptr<Executor> executor, const std::string& name,
                  lock_recipe::WaiterKey waiter_key, Done<Empty> done);

 private:
  class WaitQueue;

  // Removes the entry for `name`, if it still refers to `queue`.
  void Unregister(const std::string& name, const WaitQueue* queue);

  struct Entry {
    const WaitQueue* address = nullptr;
    std::weak_ptr<WaitQueue> queue;
  };

  Mutex mutex_;
  std::map<std::string, Entry> queues_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
