#include "store/watch/watch_feed.h"

#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "store/watch/watch_replay.h"
#include "store/watch/watch_stream.h"

namespace skiff {
namespace {

// A revision with more changes than this makes its watchers unsynced, so that they read it from
// history. Making its events here would hold the mutex, and so block every stream, for too long.
constexpr int kMaxPublishedChanges = 2048;

}  // namespace

void WatchFeed::Publish(const std::shared_ptr<const ReadView>& view, const SealedBatch* batch) {
  Reader reader = view->reader();
  PrevKvs prev_kvs = batch != nullptr ? ReadPrevKvs(reader, *batch) : PrevKvs();

  std::shared_ptr<const ReadView> old_view;
  const MutexLock lock(mutex_);
  old_view = latest_.Exchange(view);
  revision_ = view->state.revision;
  if (batch == nullptr || synced_.empty()) return;

  Revision current;
  batch->ForEachChange([&](const LogRecord& change, std::string_view) {
    AssertLocked();
    const auto [revision, sub_revision] = change.version.position;
    if (revision != current) EndRevision(std::exchange(current, revision), /*may_deliver=*/true);
    if (sub_revision < kMaxPublishedChanges) return Stage(reader, change, prev_kvs);
    EndRevision(revision, /*may_deliver=*/false);
    FindMatches(change);
    for (Watch* watch : matches_) MarkUnsynced(*watch, revision);
  });
  EndRevision(current, /*may_deliver=*/true);
}

WatchFeed::PrevKvs WatchFeed::ReadPrevKvs(Reader& reader, const SealedBatch& batch) {
  std::vector<LogRecord> wanted;
  {
    const MutexLock lock(mutex_);
    if (synced_with_prev_kv_ == 0) return {};
    batch.ForEachChange([&](const LogRecord& change, std::string_view) {
      AssertLocked();
      if (change.version.position.sub_revision >= kMaxPublishedChanges) return;
      FindMatches(change);
      if (std::ranges::any_of(matches_, &Watch::wants_prev_kv)) wanted.push_back(change);
    });
  }
  PrevKvs prev_kvs;
  for (const LogRecord& change : wanted) {
    prev_kvs.emplace_hint(prev_kvs.end(), change.version.position, reader.Before(change));
  }
  return prev_kvs;
}

void WatchFeed::FindMatches(const LogRecord& change) {
  const auto type = change.version.is_deletion() ? Event::Type::kDelete : Event::Type::kPut;
  matches_.clear();
  synced_.Find(std::string(change.key), matches_);
  std::erase_if(matches_, [&](const Watch* watch) {
    return change.version.position.revision < watch->next || !Wants(watch->request, type);
  });
}

void WatchFeed::Stage(Reader& reader, const LogRecord& change, PrevKvs& prev_kvs) {
  FindMatches(change);
  if (matches_.empty()) return;
  Event event = ToEvent(change);
  absl::Status prev_kv_status;
  if (std::ranges::any_of(matches_, &Watch::wants_prev_kv)) {
    // It has been read already, unless the watch has only just come.
    const auto read = prev_kvs.extract(change.version.position);
    auto before = read.empty() ? reader.Before(change) : std::move(read.mapped());
    prev_kv_status = before.status();
    if (before.ok()) event.prev_kv = *std::move(before);
  }

  const SharedEvent shared = Share(std::move(event));
  for (Watch* watch : matches_) {
    watch->stream->AssertLocked();
    if (watch->wants_prev_kv() && !prev_kv_status.ok()) watch->stream->Fail(prev_kv_status);
    if (watch->staged.empty()) staging_.push_back(watch);
    watch->staged.push_back(shared);
  }
}

void WatchFeed::EndRevision(Revision revision, bool may_deliver) {
  for (Watch* watch : staging_) {
    std::vector<SharedEvent> events = std::exchange(watch->staged, {});
    watch->stream->AssertLocked();
    if (may_deliver && watch->stream->HasRoom()) {
      watch->stream->Deliver(*watch, std::move(events), revision);
    } else {
      MarkUnsynced(*watch, revision);
    }
  }
  staging_.clear();
}

SharedEvent WatchFeed::Share(Event event) const {
  struct Counted : Event {
    Counted(Event event, std::shared_ptr<std::atomic<int64_t>> total)
        : Event(std::move(event)), total(std::move(total)) {
      *this->total += SizeBytes(*this);
    }
    ~Counted() { *total -= SizeBytes(*this); }

    const std::shared_ptr<std::atomic<int64_t>> total;
  };
  return std::make_shared<Counted>(std::move(event), event_bytes_);
}

void WatchFeed::MarkUnsynced(Watch& watch, Revision next) {
  watch.next = next;
  watch.stream->AssertLocked();
  watch.stream->SetState(watch, Watch::State::kUnsynced);
}

void WatchFeed::ReportProgress() {
  const MutexLock lock(mutex_);
  for (WatchStream* stream : streams_) {
    stream->AssertLocked();
    for (auto& [id, watch] : stream->watches_) {
      if (std::exchange(watch->quiet, true) && watch->request.progress_notify &&
          stream->CanReportProgress(*watch) && stream->HasRoom()) {
        stream->Push({WatchMessage::Kind::kProgress, id, revision_});
      }
    }
  }
}

void WatchFeed::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  for (WatchStream* stream : streams_) {
    stream->AssertLocked();
    stream->Fail(MakeError(Error::kStopped));
  }
}

WatchFeed::Stats WatchFeed::stats() const {
  const MutexLock lock(mutex_);
  Stats stats = stats_;
  stats.queued_bytes = queued_bytes();
  return stats;
}

}  // namespace skiff
