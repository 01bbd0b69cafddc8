#pragma once

#include <absl/status/status.h>
#include <rocksdb/db.h>

#include <vector>

#include "store/store_options.h"

namespace skiff {

rocksdb::DBOptions DatabaseOptions();

// One for each Table, in its order.
std::vector<rocksdb::ColumnFamilyDescriptor> ColumnFamilies(const StoreOptions& options);

// Damage becomes kDataLoss, and any other failure kUnavailable.
absl::Status FromRocksDb(const rocksdb::Status& status);

}  // namespace skiff
