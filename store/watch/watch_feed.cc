#include "store/watch/watch_feed.h"

#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "store/watch/watch_replay.h"
#include "store/watch/watch_stream.h"

namespace skiff {
namespace {

// A revision with more changes than this makes its watchers unsynced, so that they read it from
// history. Gathering its prev_kvs here would hold the mutex, and so block every stream, too long.
constexpr int kMaxPublishedChanges = 2048;

}  // namespace

void WatchFeed::Publish(const std::shared_ptr<const ReadView>& view, std::vector<Change> changes) {
  std::shared_ptr<const ReadView> old_view;
  const MutexLock lock(mutex_);
  old_view = latest_.Exchange(view);
  revision_ = view->state.revision;

  Reader reader = view->reader();
  for (auto first = changes.begin(); first != changes.end() && !synced_.empty();) {
    const Revision revision = first->event.kv.mod_revision;
    const auto last = std::find_if(first, changes.end(), [&](const Change& change) {
      return change.event.kv.mod_revision != revision;
    });
    PublishRevision(reader, first, last);
    first = last;
  }
}

void WatchFeed::PublishRevision(Reader& reader, std::vector<Change>::iterator first,
                                std::vector<Change>::iterator last) {
  const Revision revision = first->event.kv.mod_revision;
  std::vector<Watch*> receivers;
  std::vector<Watch*> matches;
  for (auto change = first; change != last; ++change) {
    matches.clear();
    synced_.Find(change->event.kv.key, matches);
    std::erase_if(matches, [&](const Watch* watch) {
      return revision < watch->next || !Wants(watch->request, change->event.type);
    });
    if (matches.empty()) continue;
    if (last - first > kMaxPublishedChanges) {
      for (Watch* watch : matches) MarkUnsynced(*watch, revision);
      continue;
    }

    absl::Status prev_kv_status;
    if (std::ranges::any_of(matches, [](const Watch* watch) { return watch->request.prev_kv; })) {
      auto before = reader.Before(change->event, change->replaced);
      prev_kv_status = before.status();
      if (before.ok()) change->event.prev_kv = *std::move(before);
    }

    const SharedEvent event = Share(std::move(change->event));
    for (Watch* watch : matches) {
      watch->stream->AssertLocked();
      if (watch->request.prev_kv && !prev_kv_status.ok()) watch->stream->Fail(prev_kv_status);
      if (watch->staged.empty()) receivers.push_back(watch);
      watch->staged.push_back(event);
    }
  }

  for (Watch* watch : receivers) {
    std::vector<SharedEvent> events = std::exchange(watch->staged, {});
    watch->stream->AssertLocked();
    if (watch->stream->HasRoom()) {
      watch->stream->Deliver(*watch, std::move(events), revision);
    } else {
      MarkUnsynced(*watch, revision);
    }
  }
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
