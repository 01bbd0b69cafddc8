# Types and interfaces, without RocksDB.
skiff_library(skiff_base
  check.cc
  error.cc
  kv.cc
  types.cc
)
target_link_libraries(skiff_base PUBLIC
  absl::any_invocable absl::btree absl::flat_hash_map absl::flat_hash_set absl::status
  absl::statusor absl::str_format absl::strings Threads::Threads)
