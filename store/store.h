// store/ keeps versioned keys, lease records and their watchers on disk. Its folders depend on each
// other one way: base <- tables <- {rocksdb, mvcc} <- watch <- Store <- offline.
//
//   1. One thread writes, by filling a Batch and passing it to Commit(), which syncs it.
//   2. Any thread reads, from a ReadView. Readers and watchers see a batch only after its sync.
//   3. After a failed write, nothing more is written until the database has been reopened.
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

// The store of one data directory.
class Store {
 public:
  // These count the batches that reached the disk. `syncs` also counts one that failed.
  struct Stats {
    int64_t puts = 0;
    int64_t deletes = 0;
    int64_t written_bytes = 0;
    Histogram::Counts syncs{};
  };

  // Reads no keys, so it takes the same time whatever the store's size.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& path,
                                                     const StoreOptions& options);
  // Every view and batch must be destroyed first.
  ~Store();

  // The newest durable state.
  std::shared_ptr<const ReadView> view() const { return latest_.Get(); }

  // Only one batch may exist at a time.
  Batch NewBatch() const;

  // Syncs the batch, and only then shows it to readers and watchers. If it fails with kUnavailable,
  // a restart may or may not find the batch. Later batches that write are then refused: with
  // kNoSpace until Recover() has succeeded if the disk was full, and otherwise for good.
  absl::Status Commit(Batch batch);

  // Whether `bytes` more may be stored without using the free space that DiskSpace keeps back.
  bool HasRoomFor(int64_t bytes);
  // False after a failed write, and while the database is open read-only.
  bool is_writable() const;
  // The error that has ended writing for good. It is OK if the disk is merely full.
  absl::Status failure() const;

  // Resizes the reserve file, and returns true if the disk has filled and Recover() should be
  // called. Call it often, from one thread at a time.
  bool PollDiskState();
  // Takes a step towards writing again after the disk was full. Only the thread that writes may
  // call, and only while no batch exists. After a failure it waits a second before it tries again.
  absl::Status Recover();

  const std::shared_ptr<WatchFeed>& feed() const { return feed_; }
  DataDirectory& directory() { return *directory_; }
  std::shared_ptr<Database> database() const { return view()->database; }
  int64_t free_bytes() const { return space_->FreeBytes(); }
  Stats stats() const;

 private:
  explicit Store(const StoreOptions& options);

  absl::Status OpenDatabase();
  // Opens the same files again in `mode`, and serves the same state from them.
  absl::Status Reopen(Database::Mode mode);
  void Publish(const StoreState& state, std::vector<Change> changes);

  const StoreOptions options_;
  std::unique_ptr<DataDirectory> directory_;
  std::unique_ptr<DiskSpace> space_;
  // Only the thread that writes uses these three.
  std::shared_ptr<Database> database_;
  std::shared_ptr<Database> frozen_;  // A failed database, kept until its last reader is done.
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
