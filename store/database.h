#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "store/store_options.h"
#include "store/tables.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Env;
}  // namespace rocksdb

namespace skiff {

// RocksDB, with a column family for each table. Any thread may call. Snapshots and buffers must be
// destroyed first.
class Database {
 public:
  enum class Mode { kCreate, kOpen };

  struct Stats {
    int64_t table_bytes = 0;
    int64_t memtable_bytes = 0;
    int64_t cache_bytes = 0;
    int64_t pending_compaction_bytes = 0;
    bool stalled = false;  // Writes are slowed or stopped until flushes and compactions catch up.
  };

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& path,
                                                        const StoreOptions& options, Mode mode);
  ~Database();

  std::unique_ptr<Tables> Snapshot() const;
  std::unique_ptr<WriteBuffer> NewBuffer() const;

  // Makes the buffer's writes atomically. They become visible only once they are synced.
  absl::Status Write(WriteBuffer& buffer);

  // Starts moving recent writes to sorted files, where runs of deletions are compacted away.
  void StartFlush();
  // Rewrites every file without its dead entries. Blocks until done, or until StopRewriting().
  absl::Status Rewrite();
  void StopRewriting();

  // Sorted files, and the writes that are not in them yet.
  int64_t size_bytes() const;
  Stats stats() const;

 private:
  class SnapshotTables;
  class IndexedBuffer;

  Database();

  rocksdb::ColumnFamilyHandle* family(Table table) const {
    return families_[static_cast<size_t>(table)];
  }

  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  bool sync_ = true;
};

}  // namespace skiff
