#include "store/watch/watch_stream.h"

#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "store/watch/watch_replay.h"

namespace skiff {
namespace {

// Past either of these, a stream's watches become unsynced.
constexpr int64_t kMaxOutboxBytes = 4 << 20;
constexpr int64_t kMaxFeedBytes = 64 << 20;

// What one stream's watches may occupy: about 200,000 of them, if their keys are short.
constexpr int64_t kMaxWatchesBytes = 64 << 20;

int64_t SizeBytes(const WatchRequest& watch) {
  return 256 + std::ssize(watch.keys.key) + std::ssize(watch.keys.end);
}

// Catching up starts small and doubles, so a consumer that has stopped reading holds little memory.
constexpr int64_t kFirstReplayBytes = 16 << 10;

// What one scan of the log counts for, even if it finds nothing.
constexpr int64_t kReplayOverheadBytes = 1 << 10;

}  // namespace

WatchStream::WatchStream(std::shared_ptr<WatchFeed> feed, absl::AnyInvocable<void()> wake)
    : feed_(std::move(feed)), wake_(std::move(wake)) {
  const MutexLock lock(feed_->mutex_);
  feed_->streams_.insert(this);
  ++feed_->stats_.streams;
  if (feed_->closed_) error_ = MakeError(Error::kStopped);
}

WatchStream::~WatchStream() {
  const MutexLock lock(feed_->mutex_);
  for (auto& [id, watch] : watches_) SetState(*watch, Watch::State::kEnded);
  feed_->streams_.erase(this);
  --feed_->stats_.streams;
  feed_->stats_.queued_bytes -= outbox_.own_bytes();
}

void WatchStream::Create(WatchRequest request, WatchId id) {
  if (request.start_revision < Revision()) return Refuse(MakeError(Error::kCompacted));
  if (request.keys.key.empty()) request.keys.key.push_back('\0');
  if (request.keys.is_empty()) return Refuse(MakeError(Error::kEmptyWatchRange));

  const MutexLock lock(feed_->mutex_);
  const Revision newest = feed_->revision_;
  if (watches_bytes_ + SizeBytes(request) > kMaxWatchesBytes) {
    return Push({.kind = WatchMessage::Kind::kRefused,
                 .revision = newest,
                 .error = absl::FailedPreconditionError("skiff: too many watches on one stream")});
  }
  if (id == 0) {
    while (watches_.contains(next_id_)) ++next_id_;
    id = next_id_++;
  } else if (watches_.contains(id)) {
    return Push({.kind = WatchMessage::Kind::kRefused,
                 .revision = newest,
                 .error = MakeError(Error::kDuplicateWatchId)});
  }
  watches_bytes_ += SizeBytes(request);
  const Revision next = request.start_revision == Revision() ? newest + 1 : request.start_revision;
  auto& watch = watches_[id] = std::make_shared<Watch>(Watch{this, id, std::move(request), next});
  Push({WatchMessage::Kind::kCreated, id, newest});
  SetState(*watch, next > newest ? Watch::State::kSynced : Watch::State::kUnsynced);
}

void WatchStream::Refuse(absl::Status error) {
  const MutexLock lock(feed_->mutex_);
  Push({.kind = WatchMessage::Kind::kRefused,
        .revision = feed_->revision_,
        .error = std::move(error)});
}

void WatchStream::Cancel(WatchId id) {
  const MutexLock lock(feed_->mutex_);
  const auto it = watches_.find(id);
  if (it == watches_.end()) return;
  SetState(*it->second, Watch::State::kEnded);
  watches_bytes_ -= SizeBytes(it->second->request);
  watches_.erase(it);
  Push({WatchMessage::Kind::kCanceled, id, feed_->revision_});
}

void WatchStream::RequestProgress() {
  const MutexLock lock(feed_->mutex_);
  if (watches_.empty()) return;
  for (const auto& [id, watch] : watches_) {
    if (!CanReportProgress(*watch)) return;
  }
  Push({WatchMessage::Kind::kProgress, kNoWatch, feed_->revision_});
}

absl::StatusOr<std::optional<WatchMessage>> WatchStream::Take() {
  const MutexLock lock(feed_->mutex_);
  const int64_t before = outbox_.own_bytes();
  std::optional<WatchMessage> message = outbox_.Pop();
  if (message) {
    feed_->stats_.queued_bytes -= before - outbox_.own_bytes();
  } else {
    awake_ = false;
    if (!error_.ok()) return error_;
  }
  return message;
}

bool WatchStream::has_unsynced() const {
  const MutexLock lock(feed_->mutex_);
  return !unsynced_.empty();
}

bool WatchStream::is_full() const {
  const MutexLock lock(feed_->mutex_);
  return outbox_.size_bytes() >= kMaxOutboxBytes;
}

void WatchStream::CatchUp() {
  int64_t budget_bytes = 0;
  {
    const MutexLock lock(feed_->mutex_);
    replay_bytes_ = std::clamp(2 * replay_bytes_, kFirstReplayBytes, Outbox::kMaxMergedBytes);
    budget_bytes = replay_bytes_;
  }
  // Looping without a pause lets a watch become synced between two commits of a busy store.
  while (budget_bytes > 0) budget_bytes -= CatchUpOne(budget_bytes);
}

int64_t WatchStream::CatchUpOne(int64_t max_bytes) {
  std::shared_ptr<Watch> watch;
  std::shared_ptr<const ReadView> view;
  Revision from;
  {
    const MutexLock lock(feed_->mutex_);
    if (unsynced_.empty()) return max_bytes;
    watch = unsynced_.front();
    unsynced_.splice(unsynced_.end(), unsynced_, unsynced_.begin());
    view = feed_->latest_.Get();
    from = watch->next;
    if (from < view->state.compacted) {
      // As in etcd, the id stays taken until the client cancels it.
      SetState(*watch, Watch::State::kEnded);
      Push({WatchMessage::Kind::kCompacted, watch->id, view->state.compacted});
      return kReplayOverheadBytes;
    }
  }

  Reader reader = view->reader();
  absl::StatusOr<Replay> replay = ReplayHistory(reader, watch->request, from, max_bytes);
  std::vector<SharedEvent> events;
  if (replay.ok()) {
    events.reserve(replay->events.size());
    for (Event& event : replay->events) events.push_back(feed_->Share(std::move(event)));
  }

  const MutexLock lock(feed_->mutex_);
  if (!replay.ok()) {
    Fail(replay.status());
    return max_bytes;
  }
  if (watch->state == Watch::State::kUnsynced) {
    Deliver(*watch, std::move(events), replay->through);
    if (watch->next > feed_->revision_) SetState(*watch, Watch::State::kSynced);
  }
  const bool cut_short = replay->through < reader.revision();
  return cut_short ? max_bytes : kReplayOverheadBytes + replay->size_bytes;
}

void WatchStream::SetState(Watch& watch, Watch::State state) {
  WatchFeed::Stats& stats = feed_->stats_;
  switch (std::exchange(watch.state, state)) {
    case Watch::State::kSynced:
      feed_->synced_.Erase(watch.request.keys, &watch);
      if (watch.wants_prev_kv()) --feed_->synced_with_prev_kv_;
      break;
    case Watch::State::kUnsynced:
      unsynced_.erase(watch.unsynced_entry);
      --stats.unsynced;
      if (unsynced_.empty()) replay_bytes_ = 0;
      break;
    case Watch::State::kEnded:
      ++stats.watches;
      break;
  }
  switch (state) {
    case Watch::State::kSynced:
      feed_->synced_.Insert(watch.request.keys, &watch);
      if (watch.wants_prev_kv()) ++feed_->synced_with_prev_kv_;
      break;
    case Watch::State::kUnsynced:
      watch.unsynced_entry = unsynced_.insert(unsynced_.end(), watches_.at(watch.id));
      ++stats.unsynced;
      Wake();
      break;
    case Watch::State::kEnded:
      --stats.watches;
      break;
  }
}

void WatchStream::Deliver(Watch& watch, std::vector<SharedEvent> events, Revision through) {
  watch.next = through + 1;
  if (events.empty()) return;
  watch.quiet = false;
  Push({WatchMessage::Kind::kEvents, watch.id, through, std::move(events), watch.request.prev_kv});
}

void WatchStream::Push(WatchMessage message) {
  if (!error_.ok()) return;
  feed_->stats_.queued_bytes -= outbox_.own_bytes();
  outbox_.Push(std::move(message));
  feed_->stats_.queued_bytes += outbox_.own_bytes();
  Wake();
}

void WatchStream::Fail(absl::Status error) {
  error_.Update(std::move(error));
  Wake();
}

void WatchStream::Wake() {
  if (!std::exchange(awake_, true)) wake_();
}

bool WatchStream::HasRoom() const {
  if (outbox_.empty()) return true;  // Stalled streams must not slow down one that keeps up.
  return outbox_.size_bytes() < kMaxOutboxBytes && feed_->queued_bytes() < kMaxFeedBytes;
}

bool WatchStream::CanReportProgress(const Watch& watch) const {
  // A client resumes after the reported revision, so that must not be before the watch's start.
  return watch.state == Watch::State::kSynced && watch.request.start_revision <= feed_->revision_;
}

}  // namespace skiff
