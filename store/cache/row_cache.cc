#include "store/cache/row_cache.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace skiff {
namespace {

constexpr int64_t kPageOverheadBytes = 192;
constexpr int64_t kEntryOverheadBytes = 96;  // Of the journal, and of the deletions.

// Enough for a third of a second of writes at full speed.
constexpr int64_t kMaxJournalBytes = 1 << 20;
// Enough for a full batch of short keys.
constexpr int64_t kMaxDeletionsBytes = 128 << 10;

constexpr uint32_t kMissesPerReadAhead = 128;

// Whether `key` lies before the end of a range.
bool IsBefore(std::string_view key, std::string_view to) { return to.empty() || key < to; }

// The indexes of the rows in a range.
std::pair<size_t, size_t> Bounds(const SortedRows& rows, std::string_view from,
                                 std::string_view to) {
  return {rows.LowerBound(from), to.empty() ? rows.size() : rows.LowerBound(to)};
}

}  // namespace

RowCache::Pages::iterator RowCache::PageOf(std::string_view key) {
  auto page = pages_.upper_bound(key);
  if (page == pages_.begin()) return pages_.end();
  --page;
  return IsBefore(key, page->second->to) ? page : pages_.end();
}

RowCache::Coverage RowCache::Find(std::string_view key, Revision at, std::optional<Row>& row,
                                  std::string& buffer) {
  const MutexLock lock(mutex_);
  const auto found = PageOf(key);
  if (found == pages_.end()) return Coverage::kMissing;
  Page& page = *found->second;
  page.was_used = true;
  row = page.rows.Find(key);
  if (!row) return page.complete_from <= at ? Coverage::kCached : Coverage::kTooNew;
  row->key = key;
  if (row->value) row->value = buffer.assign(*row->value);
  return Coverage::kCached;
}

RowCache::Page* RowCache::Narrow(Part& part, bool backwards) {
  if (!backwards) {
    if (const auto page = PageOf(part.from); page != pages_.end()) {
      const std::string& to = page->second->to;
      if (!to.empty() && IsBefore(to, part.to)) part.to = to;
      return page->second.get();
    }
    const auto next = pages_.upper_bound(part.from);
    if (next != pages_.end() && IsBefore(next->first, part.to)) part.to = next->first;
    return nullptr;
  }
  const auto next = part.to.empty() ? pages_.end() : pages_.lower_bound(part.to);
  if (next == pages_.begin()) return nullptr;
  const auto& [from, page] = *std::prev(next);
  const bool ends_short = !page->to.empty() && IsBefore(page->to, part.to);
  part.from = std::max(part.from, ends_short ? page->to : from);
  return ends_short ? nullptr : page.get();
}

RowCache::Part RowCache::NextPart(std::string_view from, std::string_view to, bool backwards,
                                  Revision at, int64_t* counted) {
  Part part{Coverage::kMissing, std::string(from), std::string(to)};
  const MutexLock lock(mutex_);
  Page* const page = Narrow(part, backwards);
  if (page == nullptr) return part;
  page->was_used = true;
  part.coverage = page->complete_from <= at ? Coverage::kCached : Coverage::kTooNew;
  if (part.coverage == Coverage::kTooNew) return part;

  const SortedRows& rows = page->rows;
  const int64_t live_rows = std::ssize(rows) - page->deleted_rows;
  const bool is_unchanged = page->newest <= at;
  if (is_unchanged && live_rows == 0) return part;
  if (counted == nullptr) {
    part.rows = rows;
  } else if (is_unchanged && part.to == page->to && pages_.contains(part.from)) {
    *counted += live_rows;
  } else {
    for (auto [index, end] = Bounds(rows, part.from, part.to); index < end; ++index) {
      if (const Row row = rows[index]; row.revision > at) {
        part.rows.Put(row);
      } else if (row.value) {
        ++*counted;
      }
    }
  }
  return part;
}

bool RowCache::ShouldReadAhead() {
  const MutexLock lock(mutex_);
  return pages_bytes_ < capacity_bytes_ * 7 / 8 - journal_bytes_ ||
         ++misses_ % kMissesPerReadAhead == 0;
}

void RowCache::Fill(std::string from, std::string to, SortedRows rows, Revision as_of,
                    Revision complete_from) {
  auto page = std::make_unique<Page>(Page{std::move(to), std::move(rows), complete_from});
  for (size_t i = 0; i < page->rows.size(); ++i) {
    page->newest = std::max(page->newest, page->rows[i].revision);
  }
  page->rows.ShrinkToFit();

  const MutexLock lock(mutex_);
  const auto next = pages_.lower_bound(from);
  const bool another_came_first =
      PageOf(from) != pages_.end() || (next != pages_.end() && IsBefore(next->first, page->to));
  if (another_came_first || as_of < journal_start_) return;
  ReplayJournal(from, *page, as_of);
  const auto added = pages_.emplace_hint(next, std::move(from), std::move(page));
  Recharge(added);
  added->second->rows.size() > kPageRows ? MaybeSplit(added) : MaybeMerge(added);
  Evict();
}

void RowCache::ReplayJournal(std::string_view from, Page& page, Revision as_of) const {
  for (auto changes = std::ranges::upper_bound(journal_, as_of, {}, &Changes::revision);
       changes != journal_.end(); ++changes) {
    for (auto [index, end] = Bounds(changes->rows, from, page.to); index < end; ++index) {
      if (const Row row = changes->rows[index]; row.value) {
        page.rows.Put(row);
        page.newest = std::max(page.newest, row.revision);
      } else {
        page.rows.Erase(row.key);
        page.complete_from = std::max(page.complete_from, row.revision);
      }
    }
  }
}

void RowCache::Apply(SortedRows changes, Revision revision) {
  const MutexLock lock(mutex_);
  if (revision != last_commit_) previous_commit_ = std::exchange(last_commit_, revision);
  for (size_t i = 0; i < changes.size(); ++i) {
    const Row row = changes[i];
    const auto found = PageOf(row.key);
    if (found == pages_.end()) continue;
    Page& page = *found->second;
    if (page.deleted_rows > 0) {
      const std::optional<Row> old = page.rows.Find(row.key);
      if (old && !old->value) --page.deleted_rows;
    }
    page.rows.Put(row);
    page.newest = std::max(page.newest, row.revision);
    if (!row.value) {
      ++page.deleted_rows;
      deletions_.push_back({revision, std::string(row.key)});
      deletions_bytes_ += kEntryOverheadBytes + std::ssize(row.key);
    }
    Recharge(found);
    MaybeSplit(found);
  }
  Remember({revision, std::move(changes)});
  DropOldDeletions();
  Evict();
}

void RowCache::Remember(Changes changes) {
  journal_bytes_ += kEntryOverheadBytes + changes.rows.memory_bytes();
  journal_.push_back(std::move(changes));
  while (journal_bytes_ > std::min(kMaxJournalBytes, capacity_bytes_ / 8)) {
    journal_start_ = journal_.front().revision;
    journal_bytes_ -= kEntryOverheadBytes + journal_.front().rows.memory_bytes();
    journal_.pop_front();
  }
}

void RowCache::DropOldDeletions() {
  while (!deletions_.empty() &&
         (deletions_.front().revision < previous_commit_ ||
          deletions_bytes_ > std::min(kMaxDeletionsBytes, capacity_bytes_ / 8))) {
    const std::string key = std::move(deletions_.front().key);
    deletions_.pop_front();
    deletions_bytes_ -= kEntryOverheadBytes + std::ssize(key);

    const auto found = PageOf(key);
    if (found == pages_.end()) continue;
    Page& page = *found->second;
    const std::optional<Row> row = page.rows.Find(key);
    if (!row || row->value) continue;
    page.complete_from = std::max(page.complete_from, row->revision);
    page.rows.Erase(key);
    --page.deleted_rows;
    Recharge(found);
    if (page.rows.size() < kPageRows / 4) MaybeMerge(found);
  }
}

void RowCache::MaybeSplit(Pages::iterator page) {
  Page& left = *page->second;
  if (left.rows.size() < 2 ||
      (left.rows.size() < 2 * kPageRows && left.rows.content_bytes() < 2 * kPageBytes)) {
    return;
  }
  auto right = std::make_unique<Page>(
      Page{left.to, left.rows.SplitAt(left.rows.size() / 2), left.complete_from, left.newest});
  for (size_t i = 0; left.deleted_rows > 0 && i < right->rows.size(); ++i) {
    if (right->rows[i].value) continue;
    ++right->deleted_rows;
    --left.deleted_rows;
  }
  left.to = right->rows[0].key;
  Recharge(page);
  Recharge(pages_.emplace(left.to, std::move(right)).first);
}

void RowCache::MaybeMerge(Pages::iterator page) {
  page = MaybeAbsorbNext(page);
  if (page != pages_.begin()) MaybeAbsorbNext(std::prev(page));
}

RowCache::Pages::iterator RowCache::MaybeAbsorbNext(Pages::iterator page) {
  Page& left = *page->second;
  const auto next = std::next(page);
  if (next == pages_.end() || next->first != left.to) return page;
  Page& right = *next->second;
  if (left.rows.size() + right.rows.size() > kPageRows ||
      left.rows.content_bytes() + right.rows.content_bytes() > kPageBytes) {
    return page;
  }
  for (size_t i = 0; i < right.rows.size(); ++i) left.rows.Put(right.rows[i]);
  left.to = std::move(right.to);
  left.complete_from = std::max(left.complete_from, right.complete_from);
  left.newest = std::max(left.newest, right.newest);
  left.deleted_rows += right.deleted_rows;
  left.was_used |= right.was_used;
  pages_bytes_ -= right.charged_bytes;
  Recharge(page);
  return std::prev(pages_.erase(next));
}

void RowCache::Recharge(Pages::iterator page) {
  const auto& [from, contents] = *page;
  const int64_t bytes = kPageOverheadBytes + std::ssize(from) + std::ssize(contents->to) +
                        contents->rows.memory_bytes();
  pages_bytes_ += bytes - std::exchange(contents->charged_bytes, bytes);
}

// The hand goes round the pages, and spares once each that has been used since it last passed.
void RowCache::Evict() {
  const int64_t room_bytes = capacity_bytes_ - journal_bytes_ - deletions_bytes_;
  if (pages_bytes_ <= room_bytes) return;
  auto page = pages_.lower_bound(eviction_hand_);
  while (!pages_.empty() && pages_bytes_ > room_bytes) {
    if (page == pages_.end()) page = pages_.begin();
    if (std::exchange(page->second->was_used, false)) {
      ++page;
    } else {
      pages_bytes_ -= page->second->charged_bytes;
      page = pages_.erase(page);
    }
  }
  eviction_hand_ = page == pages_.end() ? "" : page->first;
}

int64_t RowCache::used_bytes() const {
  const MutexLock lock(mutex_);
  return pages_bytes_ + journal_bytes_ + deletions_bytes_;
}

}  // namespace skiff
