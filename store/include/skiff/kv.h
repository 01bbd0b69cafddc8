#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <skiff/error.h>
#include <skiff/requests.h>
#include <skiff/types.h>

#include <chrono>
#include <concepts>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace skiff {

class KvBackend;
class WakeSignal;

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

 private:
  friend class WakeSignal;
  virtual std::shared_ptr<WakeSignal> wake_signal() { return nullptr; }
};

// Keys, transactions, watches and leases, with etcd's semantics. Any thread may call, and calls are
// linearizable. A write that returns OK is on disk. One that fails with kUnavailable,
// kDeadlineExceeded or kCancelled may or may not have happened; after any other error it has not.
// <skiff/error.h> names the refusals.
//
// Besides the errors that it lists, any call may fail with Error::kTooManyRequests under overload,
// with Error::kStopped once the node is closing, with kDataLoss if it meets damaged data, and with
// an auth error from a server that has auth on. Puts, deletes, compactions, grants and revokes fail
// with Error::kCorrupt while the corruption alarm is raised.
//
// Skiff's own classes implement this interface, and later releases may add to it. The calls of any
// other class cannot be abandoned, so views and handles on it wait for them when destroyed.
class Kv {
 public:
  // A string argument that also takes a string_view.
  struct Bytes : std::string {
    using std::string::string;
    template <typename Text>
      requires std::convertible_to<Text, std::string> || std::convertible_to<Text, std::string_view>
    Bytes(Text&& text) : std::string(std::forward<Text>(text)) {}
  };

  virtual ~Kv() = default;

  // These four are short forms of the calls below, and fail as those do.
  //
  // Returns the key, or nothing if it does not exist.
  absl::StatusOr<std::optional<KeyValue>> Get(Bytes key);
  // Returns every key that starts with `prefix`, in order. An empty prefix lists all keys.
  absl::StatusOr<std::vector<KeyValue>> List(Bytes prefix);
  absl::StatusOr<PutResponse> Put(std::string key, std::string value, LeaseId lease = {});
  absl::StatusOr<DeleteResponse> Delete(KeyRange keys);

  // Put() for string views. It is a template so that a literal is not ambiguous.
  template <typename Key, typename Value>
    requires std::same_as<Key, std::string_view> || std::same_as<Value, std::string_view>
  absl::StatusOr<PutResponse> Put(Key key, Value value, LeaseId lease = {}) {
    return Put(std::string(std::move(key)), std::string(std::move(value)), lease);
  }

  // Reads a key or a range of keys at one revision, by default the newest. A key that does not
  // exist, or a range that holds none, gives an empty reply and no error. Fails with:
  //   Error::kEmptyKey        the first key is empty;
  //   Error::kInvalidSort     the sort order or target is unknown;
  //   Error::kCompacted       the revision is below the compact revision;
  //   Error::kFutureRevision  the revision is above the newest.
  virtual absl::StatusOr<RangeResponse> Range(RangeRequest request) = 0;
  // Creates or replaces a key at a new revision, even if its value does not change. The value may
  // be empty. Fails with:
  //   Error::kEmptyKey         the key is empty;
  //   Error::kLeaseNotFound    the lease does not exist;
  //   Error::kKeyNotFound      ignore_value or ignore_lease is set, and the key does not exist;
  //   Error::kValueProvided    ignore_value is set together with a value;
  //   Error::kLeaseProvided    ignore_lease is set together with a lease;
  //   Error::kRequestTooLarge  the request is larger than the node's max_request_bytes;
  //   Error::kNoSpace          the quota is used up, or the disk is nearly full.
  virtual absl::StatusOr<PutResponse> Put(PutRequest request) = 0;
  // Deletes every key in the range, in one revision. If there is none, it succeeds with `deleted`
  // zero and makes no new revision. It works when the quota is used up, but space comes back only
  // after compaction. Fails with Error::kEmptyKey or Error::kRequestTooLarge, as Put() does.
  virtual absl::StatusOr<DeleteResponse> DeleteRange(DeleteRequest request) = 0;
  // Evaluates the comparisons and runs one branch, atomically. A comparison that does not hold is
  // no error: `otherwise` runs, and `succeeded` is false. The transaction makes one new revision if
  // it changes a key, and none otherwise. If any operation fails, nothing changes and the call
  // returns that error. Both branches are validated, whichever runs. It also fails with:
  //   Error::kTooManyOps    a list is longer than max_txn_ops, of which a nested transaction
  //                         gets what its parent's longest list leaves;
  //   Error::kDuplicateKey  a branch may put one key twice, or put a key that it deletes;
  //   Error::kEmptyKey      a comparison has an empty key;
  //   Error::kKeyNotFound   an Op is empty.
  virtual absl::StatusOr<TxnResponse> Txn(TxnRequest request) = 0;

  // Discards the history before a revision; reads at it or later answer as they did. Returns the
  // store's newest revision. The compaction is durable on return, and space comes back later. Fails
  // with Error::kCompacted unless the revision is above that of the last compaction, and with
  // Error::kFutureRevision if it is above the newest.
  virtual absl::StatusOr<Revision> Compact(CompactRequest request) = 0;

  // Starts a watch, which is in place on return, so it misses no later change. The start revision
  // may lie in the future. If it has been compacted, Watcher::Next() fails with Error::kCompacted.
  // Fails with Error::kEmptyWatchRange if the range cannot hold any key.
  virtual absl::StatusOr<std::unique_ptr<Watcher>> Watch(WatchRequest request) = 0;

  // Starts a lease, under a fresh id unless one is given. A TTL below the minimum is raised to it.
  // Fails with Error::kLeaseExists if the id is in use, Error::kLeaseTtlTooLarge if the TTL is
  // above 9,000,000,000 seconds, and Error::kNoSpace as Put() does.
  absl::StatusOr<LeaseResponse> Grant(std::chrono::seconds ttl) { return Grant(ttl, LeaseId()); }
  virtual absl::StatusOr<LeaseResponse> Grant(std::chrono::seconds ttl, LeaseId id) = 0;

  // These three fail with Error::kLeaseNotFound if the lease has ended or never existed.
  //
  // Restarts the lease's countdown from its full TTL.
  virtual absl::StatusOr<LeaseResponse> KeepAlive(LeaseId id) = 0;
  // Ends the lease and deletes its keys in one revision. Returns the revision afterwards.
  virtual absl::StatusOr<Revision> Revoke(LeaseId id) = 0;
  // Returns the time that the lease has left and, if `with_keys`, its keys. It does not renew it.
  virtual absl::StatusOr<TimeToLiveResponse> TimeToLive(LeaseId id, bool with_keys) = 0;
  absl::StatusOr<TimeToLiveResponse> TimeToLive(LeaseId id) { return TimeToLive(id, false); }

  // Returns the id of every lease.
  virtual absl::StatusOr<std::vector<LeaseId>> Leases() = 0;

  // The server's time. It ignores steps of the wall clock, and does not go back across a restart.
  // etcd has no such call, so a client of etcd returns its own wall clock.
  virtual absl::StatusOr<TimeResponse> Time() = 0;

 private:
  friend class KvBackend;
  virtual std::shared_ptr<KvBackend> kv_backend() { return nullptr; }
};

// When to give up on a call. It then fails with kDeadlineExceeded or kCancelled, and a write may or
// may not have happened. A client's own timeout applies as well.
struct CallLimits {
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  std::stop_token stop{};
};

// These two give views of `kv`, which must outlive them and all that is made from them. A view is
// cheap, and may be destroyed before the watchers, cursors and other handles made from it.

// Every call through this view is limited, so one deadline can cover many calls. The stop token
// also cancels the view's watchers. It limits only the start of a session, a lock, a machine id or
// a mirror.
//
//   skiff::WithLimits(kv, {.deadline = steady_clock::now() + 100ms})->Get("greeting");
std::unique_ptr<Kv> WithLimits(Kv& kv, CallLimits limits);

// This view has only the keys that start with `prefix`, and shows them without it. Revisions,
// leases and compaction are still the whole store's.
std::unique_ptr<Kv> WithPrefix(Kv& kv, std::string prefix);

}  // namespace skiff
