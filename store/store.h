#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>

#include "store/batch.h"
#include "store/count_cache.h"
#include "store/counters.h"
#include "store/data_directory.h"
#include "store/database.h"
#include "store/store_options.h"
#include "store/view.h"

namespace skiff {

class WatchFeed;

// Versioned keys, lease records and their watchers, on disk. One thread writes, by filling a batch
// and committing it; any thread reads, from a view.
class Store {
 public:
  // Of the batches that reached the disk, but `syncs` has the one that failed too.
  struct Stats {
    int64_t puts = 0;
    int64_t deletes = 0;
    int64_t written_bytes = 0;
    Histogram::Counts syncs{};
  };

  // Reads no keys, so it takes the same time whatever the store's size.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& path,
                                                     const StoreOptions& options);
  // Views and batches must be gone by now.
  ~Store();

  // The newest durable state.
  std::shared_ptr<const View> view() const { return latest_.Get(); }

  // Only one batch may exist at a time.
  Batch NewBatch() const;

  // Syncs the batch, and only then shows it to readers and watchers. If it fails, the batch may or
  // may not be on disk, and every later batch that writes is refused.
  absl::Status Commit(Batch batch);

  const std::shared_ptr<WatchFeed>& feed() const { return feed_; }
  DataDirectory& directory() { return *directory_; }
  Database& database() { return *database_; }
  Stats stats() const;

 private:
  Store();

  void Publish(const StoreState& state, std::vector<Change> changes);

  std::unique_ptr<DataDirectory> directory_;
  std::unique_ptr<Database> database_;
  CountCache counts_;
  LatestView latest_;
  const std::shared_ptr<WatchFeed> feed_;
  absl::Status failure_;

  Counter puts_;
  Counter deletes_;
  Counter written_bytes_;
  Histogram syncs_;
};

}  // namespace skiff
