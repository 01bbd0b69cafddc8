// store/watch/ delivers committed changes to watchers.
//
// As in etcd, a watch is either synced or unsynced. A synced watch is in the feed's index, and the
// committer puts its events in its stream's outbox. An unsynced watch is not in the index:
// WatchStream::CatchUp() reads history for it, and makes it synced when it reaches the newest
// revision. A watch starts unsynced if it starts in the past, and becomes unsynced when its outbox
// is full. The invariants are:
//
//   1. Every event before a watch's `next` revision has been put in the outbox, and none after.
//   2. The newest view and the synced watches advance together, under the feed's mutex.
//   3. The committer never waits for a consumer, and an outbox is bounded.
//
// Progress reports go through the outbox too, so they cannot overtake events.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "store/base/mutex.h"
#include "store/mvcc/read_view.h"
#include "store/mvcc/sealed_batch.h"
#include "store/watch/interval_index.h"
#include "store/watch/watch_outbox.h"

namespace skiff {

class WatchStream;

// Any thread may call.
class WatchFeed {
 public:
  struct Stats {
    int64_t streams = 0;
    int64_t watches = 0;
    int64_t unsynced = 0;
    int64_t queued_bytes = 0;
  };

  explicit WatchFeed(LatestReadView& latest) : latest_(latest) {}

  // Makes `view` the newest, and delivers the changes that led to it, which are in `batch` if there
  // are any. Views must come one at a time, in order.
  void Publish(const std::shared_ptr<const ReadView>& view, const SealedBatch* batch);

  // Reports progress to the watches that asked for it and have been quiet since the last call.
  void ReportProgress();

  // Ends every stream with kStopped. No WatchStream::CatchUp() may be running, or start later.
  void Close();

  Stats stats() const;

 private:
  friend class WatchStream;

  struct Watch {
    enum class State { kSynced, kUnsynced, kEnded };

    bool wants_prev_kv() const { return request.prev_kv; }

    WatchStream* stream;
    WatchId id;
    WatchRequest request;
    Revision next;
    State state = State::kEnded;
    std::list<std::shared_ptr<Watch>>::iterator unsynced_entry{};  // Valid while unsynced.
    // It has had no event since the last ReportProgress().
    bool quiet = true;
    std::vector<SharedEvent> staged{};  // Its share of the revision being published.
  };

  // The events' prev_kvs, by the positions of their changes.
  using PrevKvs = std::map<Position, absl::StatusOr<std::optional<KeyValue>>>;

  // Reads those that the present watches want, without the mutex, since that may need the disk.
  PrevKvs ReadPrevKvs(Reader& reader, const SealedBatch& batch) ABSL_LOCKS_EXCLUDED(mutex_);
  // Sets `matches_` to the synced watches that want the change.
  void FindMatches(const LogRecord& change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Adds the change's event to the `staged` of each watch that wants it.
  void Stage(Reader& reader, const LogRecord& change, PrevKvs& prev_kvs)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Moves the staged events to their outboxes. A watch that has no room for them, or any watch if
  // `may_deliver` is false, will read the revision from history instead.
  void EndRevision(Revision revision, bool may_deliver) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Tells the compiler so, inside a visitor.
  void AssertLocked() const ABSL_ASSERT_EXCLUSIVE_LOCK(mutex_) {}
  // Makes an event shareable. It counts once in queued_bytes(), for as long as anyone holds it.
  SharedEvent Share(Event event) const;
  int64_t queued_bytes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stats_.queued_bytes + *event_bytes_;
  }
  static void MarkUnsynced(Watch& watch, Revision next);

  LatestReadView& latest_;
  const std::shared_ptr<std::atomic<int64_t>> event_bytes_ =
      std::make_shared<std::atomic<int64_t>>();

  // Guards the streams and their watches too. Taken before the LatestReadView's, and before any
  // mutex that a stream's `wake` takes.
  mutable Mutex mutex_;
  IntervalIndex<Watch> synced_ ABSL_GUARDED_BY(mutex_);
  int64_t synced_with_prev_kv_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Watch*> matches_ ABSL_GUARDED_BY(mutex_);
  std::vector<Watch*> staging_ ABSL_GUARDED_BY(mutex_);  // Those that have staged events.
  absl::flat_hash_set<WatchStream*> streams_ ABSL_GUARDED_BY(mutex_);
  Revision revision_ ABSL_GUARDED_BY(mutex_);
  Stats stats_ ABSL_GUARDED_BY(mutex_);  // Its queued_bytes leaves out event_bytes_.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace skiff
