#include "store/cache/log_cache.h"

namespace skiff {

bool LogCache::Find(Position position, std::string& record) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(KeyOf(position));
  if (found == entries_.end()) return false;
  found->second.was_used = 1;
  record.assign(found->second.bytes.get(), found->second.size);
  return true;
}

void LogCache::Insert(Position position, std::string_view record) {
  Entry entry{.size = static_cast<uint32_t>(record.size())};
  // One value must not drive out thousands.
  if (entry.memory_bytes() > capacity_bytes_ / 16) return;
  entry.bytes = std::make_unique_for_overwrite<char[]>(record.size());
  record.copy(entry.bytes.get(), record.size());

  const MutexLock lock(mutex_);
  if (entries_.contains(KeyOf(position))) return;
  while (used_bytes_ + entry.memory_bytes() > capacity_bytes_) EvictOne();
  used_bytes_ += entry.memory_bytes();
  entry.place = clock_.size();
  entries_.emplace(clock_.emplace_back(KeyOf(position)), std::move(entry));
}

void LogCache::Erase(Position position) {
  const MutexLock lock(mutex_);
  if (const auto found = entries_.find(KeyOf(position)); found != entries_.end()) Remove(found);
}

void LogCache::EvictOne() {
  while (true) {
    hand_ = (hand_ + 1) % clock_.size();
    const auto entry = entries_.find(clock_[hand_]);
    if (entry->second.was_used == 0) return Remove(entry);
    entry->second.was_used = 0;
  }
}

// The newest entry takes the removed one's place.
void LogCache::Remove(Entries::iterator entry) {
  const uint32_t place = entry->second.place;
  clock_[place] = clock_.back();
  entries_.find(clock_.back())->second.place = place;
  clock_.pop_back();
  used_bytes_ -= entry->second.memory_bytes();
  entries_.erase(entry);
}

int64_t LogCache::used_bytes() const {
  const MutexLock lock(mutex_);
  return used_bytes_;
}

}  // namespace skiff
