#include "store/base/key_set.h"

#include <utility>

namespace skiff {

std::string UpperBound(const KeyRange& range) {
  if (range.is_single()) return range.key + '\0';
  return range.is_unbounded() ? "" : range.end;
}

void KeySet::Add(const KeyRange& range) {
  if (!range.is_empty()) AddSpan(range.key, UpperBound(range));
}

void KeySet::Merge(KeySet other) {
  if (other.spans_.size() > spans_.size()) spans_.swap(other.spans_);
  for (auto& [first, end] : other.spans_) AddSpan(first, std::move(end));
}

void KeySet::AddSpan(std::string first, std::string end) {
  const auto touches = [](const std::string& bound, const std::string& key) {
    return bound.empty() || bound >= key;
  };
  auto it = spans_.upper_bound(first);
  if (it != spans_.begin() && touches(std::prev(it)->second, first)) first = (--it)->first;
  while (it != spans_.end() && touches(end, it->first)) {
    if (!Reaches(end, it->second)) end = std::move(it->second);
    it = spans_.erase(it);
  }
  spans_.emplace(std::move(first), std::move(end));
}

bool KeySet::Contains(std::string_view key) const {
  const auto after = spans_.upper_bound(key);
  return after != spans_.begin() && IsBelow(key, std::prev(after)->second);
}

bool KeySet::Covers(const KeyRange& range) const {
  const auto after = spans_.upper_bound(range.key);
  if (after == spans_.begin()) return false;
  const std::string& end = std::prev(after)->second;
  return IsBelow(range.key, end) && Reaches(end, UpperBound(range));
}

}  // namespace skiff
