// Removes the history that a compaction gave up.
//
// Every change names the version it replaced, so the sweeper walks the log from where it last
// stopped up to the floor, and never looks at the rest of the store. With the floor at F:
//
//   - A version replaced at or before F goes, from `log` and `history`.
//   - A key whose deletion is at or before F leaves `keys`, unless it has been put since.
//   - No change of revision F leaves `log`, since a watch may start at F itself. So a deletion, or
//     a version replaced within its own revision, goes only if it is before F.
//
// The last rule lags the others by a revision, hence two cursors. Both are saved with each step, so
// a sweep resumes after a crash.
#pragma once

#include <absl/status/status.h>

#include "store/mvcc/format.h"
#include "store/tables/indexed_batch.h"

namespace skiff {

bool IsPhysicallyCompacted(const StoreState& state);

// Does a bounded amount of the work, and advances the cursors in `state`.
absl::Status PhysicalCompactionStep(IndexedBatch& buffer, StoreState& state);

}  // namespace skiff
