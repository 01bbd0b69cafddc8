#include "store/rocksdb_options.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>

namespace skiff {
namespace {

constexpr size_t kMemtableBytes = 16 << 20;

// RocksDB's own recovery from a failed write can go on with a broken log, and then abort.
class NoAutoRecovery final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason, rocksdb::Status,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

// Indexes and filters live in the cache, in pieces, so that memory does not grow with the data.
rocksdb::BlockBasedTableOptions CachedBlocks(const std::shared_ptr<rocksdb::Cache>& cache) {
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = cache;
  blocks.format_version = 5;  // Pinned, so that a newer RocksDB writes what an older one reads.
  blocks.checksum = rocksdb::kXXH3;
  blocks.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  blocks.cache_index_and_filter_blocks = true;
  blocks.pin_top_level_index_and_filter = true;
  blocks.pin_l0_filter_and_index_blocks_in_cache = true;
  return blocks;
}

rocksdb::ColumnFamilyOptions FamilyOptions(const rocksdb::BlockBasedTableOptions& blocks) {
  rocksdb::ColumnFamilyOptions family;
  family.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  family.write_buffer_size = kMemtableBytes;
  family.max_write_buffer_number = 4;
  family.level_compaction_dynamic_level_bytes = true;
  family.compression = rocksdb::kLZ4Compression;
  // A scan steps over deleted entries one by one, so compact files that have runs of them.
  family.table_properties_collector_factories.push_back(
      rocksdb::NewCompactOnDeletionCollectorFactory(/*sliding_window_size=*/4096,
                                                    /*deletion_trigger=*/2048,
                                                    /*deletion_ratio=*/0.5));
  return family;
}

}  // namespace

rocksdb::DBOptions DatabaseOptions() {
  rocksdb::DBOptions db;
  // The default mode drops everything after a damaged record without a word.
  db.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  db.listeners.push_back(std::make_shared<NoAutoRecovery>());
  db.max_bgerror_resume_count = 0;
  db.max_total_wal_size = 4 * kMemtableBytes;  // Bounds the replay after a crash.
  db.allow_concurrent_memtable_write = false;  // There is one writer.
  db.max_background_jobs = 4;
  db.bytes_per_sync = 1 << 20;  // A compaction's dirty pages would hold up the log's syncs.
  db.max_open_files = 512;
  db.max_manifest_file_size = 16 << 20;
  db.info_log_level = rocksdb::WARN_LEVEL;
  db.max_log_file_size = 1 << 20;
  db.keep_log_file_num = 2;
  db.stats_dump_period_sec = 0;
  db.stats_persist_period_sec = 0;
  return db;
}

std::vector<rocksdb::ColumnFamilyDescriptor> ColumnFamilies(const StoreOptions& options) {
  const rocksdb::BlockBasedTableOptions blocks =
      CachedBlocks(rocksdb::NewLRUCache(options.cache_bytes, /*num_shard_bits=*/2));
  rocksdb::BlockBasedTableOptions filtered_blocks = blocks;
  filtered_blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
  filtered_blocks.partition_filters = true;

  // Only these two are asked for keys that may not be there.
  rocksdb::ColumnFamilyOptions leases = FamilyOptions(filtered_blocks);
  // A new file that overlaps nothing would be moved to the last level as it is, and scans would
  // step over its deletions for ever. A change of compression makes RocksDB rewrite it instead.
  leases.compression_per_level = {rocksdb::kNoCompression, rocksdb::kLZ4Compression};
  rocksdb::ColumnFamilyOptions keys = leases;
  keys.memtable_whole_key_filtering = true;
  keys.memtable_prefix_bloom_size_ratio = 0.02;

  return {{rocksdb::kDefaultColumnFamilyName, FamilyOptions(blocks)},
          {"keys", keys},
          {"log", FamilyOptions(blocks)},
          {"history", FamilyOptions(blocks)},
          {"leases", leases}};
}

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption()) return absl::DataLossError(status.ToString());
  return absl::UnavailableError(status.ToString());
}

}  // namespace skiff
