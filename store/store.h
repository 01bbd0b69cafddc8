#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>

#include "store/base/metrics.h"
#include "store/mvcc/batch.h"
#include "store/mvcc/count_cache.h"
#include "store/mvcc/read_view.h"
#include "store/rocksdb/data_directory.h"
#include "store/rocksdb/database.h"
#include "store/rocksdb/disk_space.h"
#include "store/rocksdb/store_options.h"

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
  std::shared_ptr<const ReadView> view() const { return latest_.Get(); }

  // Only one batch may exist at a time.
  Batch NewBatch() const;

  // Syncs the batch, and only then shows it to readers and watchers. If it fails with kUnavailable,
  // a restart may or may not find the batch. Later batches that write are then refused: with
  // kNoSpace until Recover() has succeeded if the disk was full, and otherwise for good.
  absl::Status Commit(Batch batch);

  // Whether this much more may be stored, and leave the disk its floor of free space.
  bool HasRoomFor(int64_t bytes);
  // Whether it can be written to at all.
  bool is_writable() const;
  // Why nothing more can be written, unless that is only for want of space.
  absl::Status failure() const;

  // Call it often, from any one thread. True if it is time for Recover().
  bool PollDiskState();
  // Takes a step towards writing again after the disk was full. It is for the thread that writes,
  // while no batch exists. After a failure it waits a second before it tries again.
  absl::Status Recover();

  const std::shared_ptr<WatchFeed>& feed() const { return feed_; }
  DataDirectory& directory() { return *directory_; }
  std::shared_ptr<Database> database() const { return view()->database; }
  int64_t free_bytes() const { return space_->FreeBytes(); }
  Stats stats() const;

 private:
  explicit Store(const StoreOptions& options);

  absl::Status OpenDatabase();
  // Serves the same state from another opening of the same files.
  absl::Status Reopen(Database::Mode mode);
  void Publish(const StoreState& state, std::vector<Change> changes);

  const StoreOptions options_;
  std::unique_ptr<DataDirectory> directory_;
  std::unique_ptr<DiskSpace> space_;
  // These three are for the thread that writes.
  std::shared_ptr<Database> database_;
  std::shared_ptr<Database> frozen_;  // One that has failed, until its last reader has finished.
  std::chrono::steady_clock::time_point next_attempt_;
  CountCache counts_;
  LatestReadView latest_;
  const std::shared_ptr<WatchFeed> feed_;

  Counter puts_;
  Counter deletes_;
  Counter written_bytes_;
  Histogram syncs_;
};

absl::StatusOr<StoreState> LoadState(const Tables& tables);

}  // namespace skiff
