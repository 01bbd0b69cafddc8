// Distinguishes a write-ahead log (WAL) or manifest that a crash has torn from one that is damaged.
//
// RocksDB cannot. If a flipped bit makes a record's length point past the end of the file, it drops
// that record and all after it, and reports nothing. And if a power cut leaves zeros in the last
// record, it reports corruption. So we read these files first. A bad record counts as torn only if:
//
//   - the file ends inside it, and no change to one byte of its length would make it whole; or
//   - some sector of it was never written, and so reads as zeros, and no later write is intact.
//
// Each write is synced before the next begins, so only the last can be torn.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string_view>

namespace rocksdb {
class Env;
}

namespace skiff {

inline constexpr uint64_t kEverySequence = std::numeric_limits<uint64_t>::max();

// Returns the length of the complete writes at the front of a WAL's or a manifest's `contents`. In
// a WAL, writes that start after `last_sequence` are left out too. Fails with kDataLoss.
absl::StatusOr<size_t> IntactLength(std::string_view contents,
                                    uint64_t last_sequence = kEverySequence);

// Checks the manifest and the WAL files of the database in `directory`, and changes nothing.
absl::Status CheckWal(rocksdb::Env& env, const std::filesystem::path& directory);

// Like CheckWal(), but also truncates the files to their intact lengths, and syncs them, so that
// what they hold may be served.
absl::Status TruncateTornWal(rocksdb::Env& env, const std::filesystem::path& directory,
                             uint64_t last_sequence);

}  // namespace skiff
