// Physical compaction: removes the history below the compact revision.
//
// Every change names the version that it replaced, so compaction walks the log from where it last
// stopped up to the compact revision, and never looks at the rest of the store. With the compact
// revision at C:
//
//   - A version replaced at or before C is removed from `log` and `history`.
//   - A key whose deletion is at or before C leaves `keys`, unless it has been put since.
//   - No change of revision C leaves `log`, since a watch may start at C itself. So a deletion, or
//     a version replaced within its own revision, goes only if it is before C.
//
// The last rule lags the others by a revision, which is why StoreState has two cursors. Both are
// saved with each step, so compaction resumes after a crash.
#pragma once

#include <absl/status/status.h>

#include "store/mvcc/format.h"
#include "store/tables/indexed_batch.h"

namespace skiff {

bool IsPhysicallyCompacted(const StoreState& state);

// Does a bounded amount of the work, and advances the cursors in `state`.
// `tables` must show `writes`.
absl::Status PhysicalCompactionStep(const Tables& tables, IndexedBatch& writes, StoreState& state);

}  // namespace skiff
