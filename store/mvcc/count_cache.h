#pragma once

#include <skiff/types.h>

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "store/base/mutex.h"

namespace skiff {

// Remembers how many keys lay beyond recent pages. Each page's reply counts the whole remaining
// range, so without this, paging through N keys would cost N squared. Any thread may call.
class CountCache {
 public:
  // `count` keys lie between `key`, inclusive, and the end of a range.
  struct Tail {
    std::string key;
    int64_t count = 0;
  };

  explicit CountCache(int64_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  // Returns the longest tail of `keys` whose count at revision `at` is known.
  std::optional<Tail> Find(const KeyRange& keys, Revision at) const;
  void Remember(const KeyRange& keys, Revision at, Tail tail);

  int64_t used_bytes() const;

 private:
  using Counts = std::map<std::tuple<Revision, std::string /*end*/, std::string /*key*/>, int64_t>;

  const size_t capacity_bytes_;

  mutable Mutex mutex_;
  Counts counts_ ABSL_GUARDED_BY(mutex_);
  std::deque<Counts::iterator> oldest_first_ ABSL_GUARDED_BY(mutex_);
  size_t size_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace skiff
