#pragma once

#include <absl/functional/any_invocable.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lease/concurrency/lock_recipe.h"
#include "raftless/engine.h"
#include "store/base/mutex.h"

namespace skiff {

// Counts the calls that use each waiter key, and deletes a key that none wants any more. Any thread
// may call.
//
// A client that times out and tries again has two calls for one key, and the first must not delete
// the key with which the second is about to get the lock. So they share a KeyRef, and a call that
// comes while the key is being deleted waits for that to end.
class LockKeyRefs : public std::enable_shared_from_this<LockKeyRefs> {
 public:
  // Destroying it abandons the key, unless MarkAcquired() was called for that key.
  class KeyRef {
   public:
    KeyRef(std::shared_ptr<LockKeyRefs> key_refs, Engine& engine, std::string name,
           std::string key);
    KeyRef(const KeyRef&) = delete;
    KeyRef& operator=(const KeyRef&) = delete;
    ~KeyRef();

    void RecordJoin(const lock_recipe::Joined& joined);
    void MarkAcquired(const lock_recipe::WaiterKey& waiter_key);

   private:
    const std::shared_ptr<LockKeyRefs> key_refs_;
    Engine& engine_;
    const std::string name_;
    const std::string key_;

    Mutex mutex_;
    lock_recipe::Joined joined_ ABSL_GUARDED_BY(mutex_);  // The newest join.
    Revision acquired_ ABSL_GUARDED_BY(mutex_);           // The newest key that got the lock.
  };

  using Receiver = absl::AnyInvocable<void(std::shared_ptr<KeyRef>)>;

  // Calls `receiver`, at once or later on any thread, when it is safe to put the key.
  void Get(Engine& engine, const std::string& name, LeaseId lease, Receiver receiver);

 private:
  struct Entry {
    std::weak_ptr<KeyRef> key_ref;
    std::vector<absl::AnyInvocable<void()>> deferred;
  };

  void Erase(const std::string& key);

  Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
