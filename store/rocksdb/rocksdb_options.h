#pragma once

#include <absl/status/status.h>
#include <rocksdb/db.h>

#include <vector>

#include "store/rocksdb/store_options.h"

namespace skiff {

// The type of DB::Open()'s output parameter.
#if ROCKSDB_MAJOR >= 10
using DbPointer = std::unique_ptr<rocksdb::DB>;
#else
using DbPointer = rocksdb::DB*;
#endif

// Pinned, so that a newer RocksDB writes what an older one reads.
inline constexpr int kTableFormat = 5;

// `base_file_bytes` is from BaseFileBytes().
rocksdb::DBOptions DatabaseOptions(const StoreOptions& options, int64_t base_file_bytes);

// One for each Table, in its order.
std::vector<rocksdb::ColumnFamilyDescriptor> ColumnFamilies(const StoreOptions& options,
                                                            int64_t base_file_bytes);

// Damage becomes kDataLoss, and any other failure kUnavailable.
absl::Status FromRocksDb(const rocksdb::Status& status);

}  // namespace skiff
