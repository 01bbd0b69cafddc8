// store/tables/ defines ordered tables of bytes, which are all that mvcc/ knows of RocksDB. A
// Tables is either a RocksDB snapshot, which never changes, or an IndexedBatch of uncommitted
// writes on top of one. Keys sort bytewise.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace skiff {

enum class Table { kMeta, kKeys, kLog, kHistory, kLeases };
inline constexpr int kTableCount = 5;

// A visitor returns this to continue or stop the scan.
enum class ScanControl { kContinue, kStop };

class Tables {
 public:
  using Visitor =
      absl::FunctionRef<absl::StatusOr<ScanControl>(std::string_view key, std::string_view value)>;

  virtual ~Tables() = default;

  // Sets `value` and returns true, or returns false if there is no such key.
  virtual absl::StatusOr<bool> Get(Table table, std::string_view key, std::string& value) const = 0;

  // Visits [from, to) in order. An empty `to` is no bound. The visitor must not write.
  virtual absl::Status Scan(Table table, std::string_view from, std::string_view to,
                            Visitor visit) const = 0;
};

}  // namespace skiff
