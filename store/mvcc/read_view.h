#pragma once

#include <memory>
#include <utility>

#include "store/base/mutex.h"
#include "store/mvcc/count_cache.h"
#include "store/mvcc/format.h"
#include "store/mvcc/reader.h"
#include "store/tables/tables.h"

namespace skiff {

class Database;

// The store as one commit left it. It never changes, and any thread may read it.
struct ReadView {
  Reader reader(ReadLimit limit = {}) const { return {*tables, state, counts, limit}; }

  std::shared_ptr<Database> database;
  std::unique_ptr<Tables> tables;
  StoreState state;
  CountCache* counts = nullptr;
};

// Holds the newest durable view. Any thread may call.
class LatestReadView {
 public:
  std::shared_ptr<const ReadView> Get() const {
    const MutexLock lock(mutex_);
    return view_;
  }

  // Returns the old view, so that the caller can destroy it outside its own locks.
  std::shared_ptr<const ReadView> Exchange(std::shared_ptr<const ReadView> view) {
    const MutexLock lock(mutex_);
    return std::exchange(view_, std::move(view));
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<const ReadView> view_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
