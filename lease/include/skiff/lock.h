// Locks and elections. They use etcd's keys, and so contend with its Go client, its Lock and
// Election services, and etcdctl.
#pragma once

#include <absl/status/statusor.h>
#include <skiff/clock.h>
#include <skiff/kv.h>
#include <skiff/session.h>

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

namespace skiff {

struct LockOptions {
  std::chrono::seconds ttl{10};  // How long a holder that has died keeps the others waiting.
  // Waiting for another holder ends with kDeadlineExceeded after this long. Zero only tries. Each
  // call to the store may still take a quarter of a second, or a whole one if this is zero.
  std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max();
  std::stop_token stop{};        // Ends the wait with kCancelled.
  const Clock* clock = nullptr;  // For tests: times the lease, and must outlive the lock.
  // Holds the lock under this session's lease, which keeps its own TTL and clock. Holders that
  // share a session still exclude each other. The session must come from Session::Start() and
  // outlive the lock, and the lock's Kv must outlive the session.
  Session* session = nullptr;
};

// A lock that is held. Destroying it releases it, but waits at most half a second for that.
//
//   auto lock = skiff::Lock::Acquire(kv, "/locks/report");
//
// A holder that is paused or cut off loses the lock, and may act before it notices. So make each
// write depend on IsHeld(), or give another system the fencing token. Any thread may call.
class Lock {
 public:
  // Waits its turn, in order of arrival. The lock is not re-entrant, and a name covers the keys
  // under NAME/, so no lock's name may start with another's name and a slash. Fails with
  // kInvalidArgument if the name is empty, kDeadlineExceeded or kCancelled as the options say, and
  // kAborted if its lease or key is lost while it waits, as in a long outage. `kv` must outlive the
  // lock.
  static absl::StatusOr<std::unique_ptr<Lock>> Acquire(Kv& kv, const std::string& name,
                                                       const LockOptions& options = {});
  virtual ~Lock() = default;

  // A comparison that holds only while the lock is held, for use in a transaction.
  virtual Compare IsHeld() const = 0;
  // A number that is greater than the token of every earlier holder.
  virtual Revision fencing_token() const = 0;

  // These three are like status(), ended() and Close() of a Session. They follow the lease, so they
  // do not notice if someone deletes the lock's key, though IsHeld() does. A shared session stays
  // open, and finishes a release that fails.
  virtual absl::Status status() const = 0;
  virtual std::stop_token ended() const = 0;
  virtual absl::Status Release() = 0;
};

// A lock with a value that others can read. Releasing it resigns.
class Leadership : public Lock {
 public:
  // Changes the value. Fails with kAborted if the leadership has ended.
  virtual absl::Status Proclaim(std::string value) = 0;
};

// Chooses one leader among the candidates for a name. Any thread may call.
class Election {
 public:
  // `kv` must outlive the election and its leaderships.
  Election(Kv& kv, std::string name);

  // Waits to become the leader, and publishes `value`. Fails as Lock::Acquire() does.
  absl::StatusOr<std::unique_ptr<Leadership>> Campaign(const std::string& value,
                                                       const LockOptions& options = {}) const;

  // The leader's key and value, if there is a leader.
  absl::StatusOr<std::optional<KeyValue>> Leader() const;

  // Waits until Leader() would give something other than `known`, and gives that. A slow observer
  // sees only the latest. Of the options, the timeout and the stop token apply.
  absl::StatusOr<std::optional<KeyValue>> WaitForChange(const std::optional<KeyValue>& known,
                                                        const LockOptions& options = {}) const;

 private:
  std::shared_ptr<Kv> kv_;
  std::string name_;
};

}  // namespace skiff
