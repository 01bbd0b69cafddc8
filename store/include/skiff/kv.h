#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <skiff/error.h>
#include <skiff/requests.h>
#include <skiff/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace skiff {

// Follows changes to a range of keys: in order, without gaps or repeats, and never part of a
// revision. A watcher that is not read holds little memory, and later catches up from history.
// Destroying it ends the watch. It may outlive the Kv that made it.
class Watcher {
 public:
  virtual ~Watcher() = default;

  // Waits for the next response. One thread at a time may call. After kDeadlineExceeded the watch
  // goes on. Any other error is final: Error::kCompacted if events it needed are gone, kCancelled
  // after Cancel(), kUnavailable once its Kv has closed.
  virtual absl::StatusOr<WatchResponse> Next(std::chrono::nanoseconds timeout) = 0;
  absl::StatusOr<WatchResponse> Next() { return Next(std::chrono::nanoseconds::max()); }

  // Asks for a response without events. None comes while the watch is catching up or starts in the
  // future. Any thread may call.
  virtual void RequestProgress() = 0;

  // Ends the watch and wakes Next(). Any thread may call.
  virtual void Cancel() = 0;
};

// Keys, transactions, watches and leases, with etcd's semantics. Any thread may call, and calls are
// linearizable. A write that returns OK is on disk. One that fails with kUnavailable or
// kDeadlineExceeded may or may not have happened; after any other error it has not.
// <skiff/error.h> names the refusals.
//
// Skiff's own classes implement this interface, and later releases may add to it.
class Kv {
 public:
  virtual ~Kv() = default;

  // The key, or nothing if it does not exist.
  absl::StatusOr<std::optional<KeyValue>> Get(std::string key);
  // Every key that starts with `prefix`, in order.
  absl::StatusOr<std::vector<KeyValue>> List(std::string prefix);
  absl::StatusOr<PutResponse> Put(std::string key, std::string value, LeaseId lease = {});
  absl::StatusOr<DeleteResponse> Delete(KeyRange keys);

  virtual absl::StatusOr<RangeResponse> Range(RangeRequest request) = 0;
  virtual absl::StatusOr<PutResponse> Put(PutRequest request) = 0;
  virtual absl::StatusOr<DeleteResponse> DeleteRange(DeleteRequest request) = 0;
  virtual absl::StatusOr<TxnResponse> Txn(TxnRequest request) = 0;

  // Gives up the history before a revision; reads at it or later answer as they did. Fails with
  // kCompacted unless it is above the last compaction, and with kFutureRevision if it is past the
  // newest revision, which is what it returns.
  virtual absl::StatusOr<Revision> Compact(CompactRequest request) = 0;

  // The watch is in place on return.
  virtual absl::StatusOr<std::unique_ptr<Watcher>> Watch(WatchRequest request) = 0;

  // Starts a lease, under a fresh id unless one is given. A TTL below the minimum is raised to it.
  absl::StatusOr<LeaseResponse> Grant(std::chrono::seconds ttl) { return Grant(ttl, LeaseId()); }
  virtual absl::StatusOr<LeaseResponse> Grant(std::chrono::seconds ttl, LeaseId id) = 0;

  // These three fail with kLeaseNotFound once the lease has ended.
  // Restarts the countdown.
  virtual absl::StatusOr<LeaseResponse> KeepAlive(LeaseId id) = 0;
  // Ends the lease and deletes its keys in one revision. Returns the revision afterwards.
  virtual absl::StatusOr<Revision> Revoke(LeaseId id) = 0;
  virtual absl::StatusOr<TimeToLiveResponse> TimeToLive(LeaseId id, bool with_keys) = 0;
  absl::StatusOr<TimeToLiveResponse> TimeToLive(LeaseId id) { return TimeToLive(id, false); }

  // Every lease.
  virtual absl::StatusOr<std::vector<LeaseId>> Leases() = 0;

  // The server's time. It ignores steps of the wall clock, and does not go back across a restart.
  // etcd tells no time, so there it is the caller's wall clock.
  virtual absl::StatusOr<TimeResponse> Time() = 0;
};

}  // namespace skiff
