# Types and interfaces, without RocksDB.
skiff_library(skiff_base
  base/check.cc
  base/error.cc
  base/key_set.cc
  base/kv.cc
  base/types.cc
  base/validate.cc
)
target_link_libraries(skiff_base PUBLIC
  absl::any_invocable absl::btree absl::flat_hash_map absl::flat_hash_set absl::status
  absl::statusor absl::str_format absl::strings Threads::Threads)

skiff_library(skiff_store
  base/atomic_file.cc
  mvcc/batch.cc
  mvcc/compaction.cc
  mvcc/count_cache.cc
  mvcc/etcd_record.cc
  mvcc/format.cc
  mvcc/range.cc
  mvcc/reader.cc
  mvcc/txn.cc
  offline/import.cc
  offline/salvage.cc
  offline/verify.cc
  rocksdb/data_directory.cc
  rocksdb/database.cc
  rocksdb/database_repair.cc
  rocksdb/directory_contents.cc
  rocksdb/disk_space.cc
  rocksdb/rocksdb_options.cc
  rocksdb/thread_pool_env.cc
  rocksdb/wal_check.cc
  rocksdb/wal_deletion_marks.cc
  store.cc
  tables/indexed_batch.cc
  watch/watch_feed.cc
  watch/watch_outbox.cc
  watch/watch_replay.cc
  watch/watch_stream.cc
)
target_link_libraries(skiff_store PUBLIC skiff_base PRIVATE RocksDB::rocksdb-shared)
