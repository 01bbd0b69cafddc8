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

// Gives up the places in line that no call wants any more. Any thread may call.
//
// A client that times out and tries again has two calls for one key, and the first must not delete
// what the second is about to win. So they share a claim, and a call that comes while the key is
// being deleted waits for that to end.
class LockKeyRefs : public std::enable_shared_from_this<LockKeyRefs> {
 public:
  // The last to let go of it gives up its place, unless that was kept.
  class Ref {
   public:
    Ref(std::shared_ptr<LockKeyRefs> key_refs, Engine& engine, std::string name, std::string key);
    Ref(const Ref&) = delete;
    Ref& operator=(const Ref&) = delete;
    ~Ref();

    void Record(const lock_recipe::Joined& joined);
    void Keep(const lock_recipe::WaiterKey& place);

   private:
    const std::shared_ptr<LockKeyRefs> key_refs_;
    Engine& engine_;
    const std::string name_;
    const std::string key_;

    Mutex mutex_;
    lock_recipe::Joined joined_ ABSL_GUARDED_BY(mutex_);  // The newest place.
    Revision kept_ ABSL_GUARDED_BY(mutex_);               // The newest that won.
  };

  using Receiver = absl::AnyInvocable<void(std::shared_ptr<Ref>)>;

  // Calls `receiver`, at once or later on any thread, when it is safe to join the line.
  void Take(Engine& engine, const std::string& name, LeaseId lease, Receiver receiver);

 private:
  struct Entry {
    std::weak_ptr<Ref> key_ref;
    std::vector<absl::AnyInvocable<void()>> deferred;
  };

  void Erase(const std::string& key);

  Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
