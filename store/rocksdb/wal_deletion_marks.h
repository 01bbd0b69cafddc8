// Remembers which write-ahead logs RocksDB has deleted.
//
// A manifest that has lost its end looks like one that a crash tore. RocksDB then drops the tables
// that the lost part named, and trusts the logs to bring their data back. That is sound after a
// crash, since a log is deleted only once the manifest is synced. After damage the logs are gone,
// and this is how we can tell.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace rocksdb {
class Env;
}

namespace skiff {

// `base`, or the machine's if that is null, but it leaves an empty file named for each newest log
// that it deletes. That may fail or be lost, which only weakens the check.
std::unique_ptr<rocksdb::Env> WithWalDeletionMarks(rocksdb::Env* base);

// The highest number of a deleted log, or 0.
uint64_t LastDeletedWal(rocksdb::Env& env, const std::filesystem::path& directory);
void RemoveWalDeletionMarks(rocksdb::Env& env, const std::filesystem::path& directory,
                            uint64_t below = UINT64_MAX);

}  // namespace skiff
