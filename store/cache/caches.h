// This folder keeps parts of the tables in memory, so that most requests never ask RocksDB.
//
//   1. A cache only makes things faster. Every answer is the same with a cache of no size.
//   2. Caches start empty, and are filled by the reads that miss and by commits.
//   3. Nothing enters a cache before it is synced, so a failed commit leaves nothing to undo.
//   4. Together with RocksDB's block cache, they stay within the store's `cache_bytes`.
#pragma once

#include <cstdint>

#include "store/cache/log_cache.h"
#include "store/cache/row_cache.h"
#include "store/mvcc/count_cache.h"
#include "store/mvcc/sealed_batch.h"

namespace skiff {

// A row of `keys`, as its cache holds it: without any value that format 1 kept beside the version.
absl::StatusOr<Row> KeyRow(std::string_view key, std::string_view version);

// The caches of one store. Any thread may read them, through CachedTables.
struct Caches {
  // They share three quarters of `cache_bytes`. RocksDB's block cache has the rest.
  explicit Caches(int64_t cache_bytes)
      : keys(cache_bytes / 32 * 12),
        attachments(cache_bytes / 32),
        log(cache_bytes / 32 * 10),
        counts(cache_bytes / 32) {}

  // Takes in a synced commit, before any view shows it. Commits must come
  // one at a time, in order.
  void Add(const SealedBatch& commit);
  // Drops the values that a commit has replaced, once its watchers have had them.
  void DropReplaced(const SealedBatch& commit);

  int64_t used_bytes() const {
    return keys.used_bytes() + attachments.used_bytes() + log.used_bytes() + counts.used_bytes();
  }

  RowCache keys;
  RowCache attachments;  // The rows of `leases` that attach a key to a lease.
  LogCache log;
  CountCache counts;
};

}  // namespace skiff
