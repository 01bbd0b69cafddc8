#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "store/rocksdb/store_options.h"
#include "store/rocksdb/wal_check.h"
#include "store/tables/tables.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Env;
class Status;
}  // namespace rocksdb

namespace skiff {

class IndexedBatch;

// RocksDB, with a column family for each table. Any thread may call. Snapshots must be
// destroyed first.
class Database {
 public:
  enum class Mode {
    kCreate,
    kOpen,
    kReadOnly,  // It works on a full disk, and beside a frozen database.
    // These two are read-only too, and do not even trim a torn log.
    kInspect,
    kSalvage,  // Passes over damage in the logs.
  };

  struct Stats {
    int64_t table_bytes = 0;
    int64_t memtable_bytes = 0;
    int64_t cache_bytes = 0;
    int64_t pending_compaction_bytes = 0;
    bool stalled = false;  // Writes are slowed or stopped until flushes and compactions catch up.
  };

  // Writes after `last_sequence` are taken back.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& path,
                                                        const StoreOptions& options, Mode mode,
                                                        uint64_t last_sequence = kEverySequence);
  // Makes a new list of the files that can be read, for a database whose own is damaged.
  static absl::Status Repair(const std::filesystem::path& path);
  ~Database();

  std::unique_ptr<Tables> Snapshot() const;

  // Makes the buffer's writes atomically. They become visible only once they are synced.
  absl::Status Write(const IndexedBatch& buffer);

  // That of the last write that succeeded. Only for the thread that writes.
  uint64_t last_sequence() const { return last_sequence_; }

  bool is_read_only() const { return is_read_only_; }
  // The first failure of a write, a flush or a compaction. No write may follow one.
  absl::Status failure() const;
  // Stops all changes to the files, for good. Reads go on.
  void Freeze();

  // Moves recent writes to sorted files, which are synced.
  absl::Status Flush();
  // Starts moving recent writes to sorted files, where runs of deletions are compacted away.
  void StartFlush();
  // Rewrites every file without its dead entries. Blocks until done, or until StopRewriting().
  absl::Status Rewrite();
  void StopRewriting();

  absl::Status VerifyChecksums() const;
  // Visits the whole table but for the stretches that cannot be read, and reports each of those.
  absl::Status ScanAroundDamage(Table table, Tables::Visitor visit,
                                absl::FunctionRef<void(const absl::Status&)> report) const;

  // Sorted files, and the writes that are not in them yet.
  int64_t size_bytes() const;
  Stats stats() const;

 private:
  class SnapshotTables;
  class Monitor;

  Database();

  absl::StatusOr<bool> Found(const rocksdb::Status& status) const;
  // FromRocksDb(), but naming the file where RocksDB does not.
  absl::Status Explain(const rocksdb::Status& status) const;

  rocksdb::ColumnFamilyHandle* family(Table table) const {
    return families_[static_cast<size_t>(table)];
  }

  std::filesystem::path path_;
  std::unique_ptr<rocksdb::Env> files_;
  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  const std::shared_ptr<Monitor> monitor_;
  bool sync_ = true;
  bool is_read_only_ = false;
  uint64_t last_sequence_ = 0;
  mutable std::once_flag searched_;
  mutable std::string unopenable_;
};

// Whether a failure was for want of space, and so may pass.
bool IsOutOfSpace(const absl::Status& status);

}  // namespace skiff
