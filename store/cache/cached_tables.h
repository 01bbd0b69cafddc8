#pragma once

#include <memory>

#include "store/cache/caches.h"
#include "store/mvcc/format.h"
#include "store/tables/tables.h"

namespace skiff {

// One commit's tables, read from the caches where they can answer, and otherwise from the disk.
// What the disk gives is offered to the caches. Reads of rows use a cache only if they set
// `live_at`. Any thread may call.
//
// A `live_at` beyond this commit means that the caller is a batch. It may then be given rows of
// later commits, so it must lay those commits' writes over these tables.
class CachedTables final : public Tables {
 public:
  // `state` is that of the commit that `disk` shows.
  CachedTables(std::unique_ptr<Tables> disk, Caches& caches, const StoreState& state)
      : disk_(std::move(disk)),
        caches_(caches),
        revision_(state.revision),
        compacted_(state.compacted) {}

  absl::StatusOr<bool> Get(Table table, std::string_view key, std::string& value,
                           std::optional<Revision> live_at) const override;
  absl::Status MultiGet(Table table, std::span<Lookup> lookups) const override;
  absl::Status Scan(Table table, std::string_view from, std::string_view to, Visitor visit,
                    const ScanOptions& options) const override;

 private:
  class PageFiller;

  // Null if the table has none.
  RowCache* CacheOf(Table table) const;
  // The revision at which a cache is asked.
  Revision CacheRevision(Revision live_at) const;
  // Whether a cached row tells what a reader at `at`, which is from CacheRevision(), needs to know.
  bool CanUse(const Row& row, Revision at) const;

  absl::StatusOr<bool> GetLogRecord(std::string_view key, std::string& value) const;
  // While there is room, this warms the cache many times faster than single misses would.
  void ReadLogAhead(Position from) const;
  // Caches a page of rows on each side of a key that no page covers.
  void ReadAround(Table table, std::string_view key) const;

  absl::StatusOr<ScanControl> VisitCached(Table table, const RowCache::Part& part, Revision at,
                                          Visitor visit, bool backwards) const;
  absl::StatusOr<ScanControl> VisitOnDisk(Table table, const RowCache::Part& part, Visitor visit,
                                          const ScanOptions& options) const;

  const std::unique_ptr<Tables> disk_;
  Caches& caches_;
  const Revision revision_;
  const Revision compacted_;
};

}  // namespace skiff
