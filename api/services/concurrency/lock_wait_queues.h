#pragma once

#include <map>
#include <memory>
#include <string>

#include "api/rpc/stream.h"
#include "lease/concurrency/lock_recipe.h"
#include "raftless/engine.h"
#include "store/base/mutex.h"

namespace skiff {

// Where the contenders of one server wait for their turn. Any thread may call.
//
// Left to itself, each contender would search the whole line for the one before it, on joining and
// again on waking. Here all who wait for a name share one watch and one copy of the line, so
// joining and leaving cost O(log n), and a release wakes only the next in line.
class LockWaitQueues : public std::enable_shared_from_this<LockWaitQueues> {
 public:
  // Letting go of it ends the wait.
  using Ticket = std::shared_ptr<void>;

  // Calls `done`, on any thread, once `place` is either first in line or gone. The line is read
  // with the node's own rights, so the contender must have shown that it may read it, as
  // lock_recipe::Join() does. The line's work may be given to `executor`.
  Ticket Wait(Engine& engine, std::shared_ptr<Executor> executor, const std::string& name,
              lock_recipe::WaiterKey place, Done<Empty> done);

 private:
  class WaitQueue;

  // Stops handing out the line for `name` if it is still `line`.
  void Forget(const std::string& name, const WaitQueue* queue);

  struct Entry {
    const WaitQueue* address = nullptr;
    std::weak_ptr<WaitQueue> queue;
  };

  Mutex mutex_;
  std::map<std::string, Entry> queues_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
