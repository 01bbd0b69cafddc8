// A change as etcd stores it. etcd's hashes cover these bytes.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include "store/mvcc/format.h"
#include "store/mvcc/reader.h"

namespace skiff {

std::string EtcdKey(Position position, bool is_deletion);
// A serialised mvccpb.KeyValue.
std::string EtcdValue(const LogRecord& record);

// What etcd's HashKV gives for the same history up to `at`, once its compaction has finished.
absl::StatusOr<uint32_t> HashHistory(Reader& reader, Revision at);

}  // namespace skiff
