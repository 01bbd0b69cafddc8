#include "store/watch/watch_outbox.h"

#include <iterator>
#include <utility>

namespace skiff {
namespace {

constexpr int64_t kOverheadBytes = 128;

int64_t SizeBytes(const KeyValue& kv) { return std::ssize(kv.key) + std::ssize(kv.value); }

}  // namespace

int64_t SizeBytes(const Event& event) {
  return kOverheadBytes + SizeBytes(event.kv) + (event.prev_kv ? SizeBytes(*event.prev_kv) : 0);
}

void Outbox::Push(Notice notice) {
  notice.size_bytes = notice.events.empty() ? kOverheadBytes : 0;
  for (const SharedEvent& event : notice.events) notice.size_bytes += SizeBytes(*event);
  size_bytes_ += notice.size_bytes;
  event_count_ += std::ssize(notice.events);

  if (notice.kind != Notice::Kind::kEvents) {
    // Later events must not jump ahead of this, or a client would be told of progress that is
    // behind what it has seen, and resume from there.
    if (notice.watch != kNoWatch) {
      open_.erase(notice.watch);
    } else if (notice.kind == Notice::Kind::kProgress) {
      open_.clear();
    }
    notices_.push_back(std::move(notice));
    return;
  }

  Notice*& open = open_[notice.watch];
  if (open == nullptr || open->size_bytes + notice.size_bytes > kMaxMergedBytes) {
    open = &notices_.emplace_back(std::move(notice));
    return;
  }
  std::ranges::move(notice.events, std::back_inserter(open->events));
  open->revision = notice.revision;
  open->size_bytes += notice.size_bytes;
}

std::optional<Notice> Outbox::Pop() {
  if (notices_.empty()) return std::nullopt;
  const auto open = open_.find(notices_.front().watch);
  if (open != open_.end() && open->second == &notices_.front()) open_.erase(open);
  Notice notice = std::move(notices_.front());
  notices_.pop_front();
  size_bytes_ -= notice.size_bytes;
  event_count_ -= std::ssize(notice.events);
  return notice;
}

}  // namespace skiff
