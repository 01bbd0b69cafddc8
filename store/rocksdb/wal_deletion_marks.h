// Remembers which write-ahead logs RocksDB has deleted.
//
// A manifest that has lost its end looks like one that a crash tore. RocksDB then drops the sorted
// files that the lost part named, and trusts the WAL to bring their data back. That is sound after
// a crash, since a WAL file is deleted only once the manifest is synced. After damage those WAL
// files are gone, and the marks are how we can tell.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace rocksdb {
class Env;
}

namespace skiff {

// Wraps `base`, or the default Env if that is null, so that deleting a WAL file leaves a mark: an
// empty file named for the highest number deleted so far. Writing the mark may fail or be lost,
// which only weakens the check.
std::unique_ptr<rocksdb::Env> WithWalDeletionMarks(rocksdb::Env* base);

// The highest number of a deleted WAL file, or 0.
uint64_t LastDeletedWal(rocksdb::Env& env, const std::filesystem::path& directory);
void RemoveWalDeletionMarks(rocksdb::Env& env, const std::filesystem::path& directory,
                            uint64_t below = UINT64_MAX);

}  // namespace skiff
