# Types and interfaces, without RocksDB.
skiff_library(skiff_base
  check.cc
  error.cc
  key_set.cc
  kv.cc
  types.cc
  validate.cc
)
target_link_libraries(skiff_base PUBLIC
  absl::any_invocable absl::btree absl::flat_hash_map absl::flat_hash_set absl::status
  absl::statusor absl::str_format absl::strings Threads::Threads)

skiff_library(skiff_store
  batch.cc
  count_cache.cc
  data_directory.cc
  directory_contents.cc
  database.cc
  database_damage.cc
  disk_space.cc
  etcd_record.cc
  format.cc
  import.cc
  log_tail.cc
  private_threads.cc
  range.cc
  reader.cc
  retired_logs.cc
  rocksdb_options.cc
  salvage.cc
  store.cc
  sweep.cc
  txn.cc
  verify.cc
  watch_feed.cc
  watch_outbox.cc
  watch_replay.cc
  watch_stream.cc
  whole_file.cc
  write_buffer.cc
)
target_link_libraries(skiff_store PUBLIC skiff_base PRIVATE RocksDB::rocksdb-shared)
