#include "store/mvcc/count_cache.h"

#include <utility>

namespace skiff {
namespace {

size_t EntryBytes(const auto& entry) {
  const auto& [revision, end, key] = entry.first;
  return 256 + end.size() + key.size();
}

}  // namespace

std::optional<CountCache::Tail> CountCache::Find(const KeyRange& keys, Revision at) const {
  const MutexLock lock(mutex_);
  const auto it = counts_.lower_bound({at, keys.end, keys.key});
  if (it == counts_.end()) return std::nullopt;
  const auto& [revision, end, key] = it->first;
  if (revision != at || end != keys.end) return std::nullopt;
  return Tail{key, it->second};
}

void CountCache::Remember(const KeyRange& keys, Revision at, Tail tail) {
  const MutexLock lock(mutex_);
  const auto [it, is_new] = counts_.try_emplace({at, keys.end, std::move(tail.key)}, tail.count);
  if (!is_new) return;
  oldest_first_.push_back(it);
  size_bytes_ += EntryBytes(*it);
  while (size_bytes_ > capacity_bytes_) {
    size_bytes_ -= EntryBytes(*oldest_first_.front());
    counts_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
}

int64_t CountCache::used_bytes() const {
  const MutexLock lock(mutex_);
  return static_cast<int64_t>(size_bytes_);
}

}  // namespace skiff
