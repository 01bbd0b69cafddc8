#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <list>
#include <memory>
#include <optional>

#include "store/watch/watch_feed.h"
#include "store/watch/watch_outbox.h"

namespace skiff {

// A set of watches with one consumer. Any thread may call. It may outlive the store.
//
// The consumer loops: Take() until there is nothing, then CatchUp() if has_unsynced(), and
// otherwise wait for `wake`.
class WatchStream {
 public:
  // `wake` is called under the feed's mutex, so it should only signal.
  WatchStream(std::shared_ptr<WatchFeed> feed, absl::AnyInvocable<void()> wake);
  WatchStream(const WatchStream&) = delete;
  WatchStream& operator=(const WatchStream&) = delete;
  ~WatchStream();

  // Queues kCreated or kRefused. An `id` of zero asks for the next unused one.
  void Create(WatchRequest request, WatchId id);
  // Queues kRefused, in turn with the answers to other creations.
  void Refuse(absl::Status error);
  // Queues kCanceled, unless there is no such watch.
  void Cancel(WatchId id);
  // Queues one kProgress for all the watches, unless there are none, or one is unsynced or starts
  // at a future revision.
  void RequestProgress();

  // The next message, if there is one. An error ends the stream.
  absl::StatusOr<std::optional<WatchMessage>> Take();

  bool has_unsynced() const;
  // Lets the unsynced watches catch up, by reading a bounded piece of history into the outbox.
  // Calls must not overlap.
  void CatchUp();

  // Whether the consumer should take some messages before it makes further requests.
  bool is_full() const;

 private:
  friend class WatchFeed;
  using Watch = WatchFeed::Watch;

  // Reads history for the first unsynced watch, and returns what that cost in bytes.
  int64_t CatchUpOne(int64_t max_bytes);

  // Tells the compiler that the mutex which the calling feed holds is feed_->mutex_.
  void AssertLocked() const ABSL_ASSERT_EXCLUSIVE_LOCK(feed_->mutex_) {}
  void SetState(Watch& watch, Watch::State state) ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);
  void Deliver(Watch& watch, std::vector<SharedEvent> events, Revision through)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);
  void Push(WatchMessage message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);
  void Fail(absl::Status error) ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);
  void Wake() ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);
  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);
  bool CanReportProgress(const Watch& watch) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(feed_->mutex_);

  const std::shared_ptr<WatchFeed> feed_;
  absl::AnyInvocable<void()> wake_;

  absl::flat_hash_map<WatchId, std::shared_ptr<Watch>> watches_ ABSL_GUARDED_BY(feed_->mutex_);
  std::list<std::shared_ptr<Watch>> unsynced_ ABSL_GUARDED_BY(feed_->mutex_);
  int64_t watches_bytes_ ABSL_GUARDED_BY(feed_->mutex_) = 0;
  WatchId next_id_ ABSL_GUARDED_BY(feed_->mutex_) = 0;
  Outbox outbox_ ABSL_GUARDED_BY(feed_->mutex_);
  absl::Status error_ ABSL_GUARDED_BY(feed_->mutex_);
  // The consumer has been woken, and has not yet found the outbox empty.
  bool awake_ ABSL_GUARDED_BY(feed_->mutex_) = false;
  int64_t replay_bytes_ ABSL_GUARDED_BY(feed_->mutex_) = 0;  // The size of the last catch-up.
};

}  // namespace skiff
