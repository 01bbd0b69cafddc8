// Whether a store may write to an archive, and where it goes on from.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>

#include "raftless/backup/archive/archive.h"
#include "store/store.h"

namespace skiff {

// Where a store goes on in its archive.
struct ArchivePlace {
  Timeline timeline;
  int64_t last_segment = 0;
  // If the archive can be restored to exactly the point that was given, the base that it needs.
  std::optional<Base> base{};
  std::vector<Archive::Listed> since_base{};
};

// Finds the store's timeline, or starts one if the archive is empty or the store was restored from
// it. The timeline before is then fenced. `known` is the newest point of the store that the archive
// can have been given.
//
// Fails with kAborted if another node has taken over from this store, and with kFailedPrecondition
// if the archive is another store's, is ahead of this one, or lets objects be replaced. An archive
// that was once ahead is noted in the data directory, and is refused until it has been emptied.
absl::StatusOr<ArchivePlace> Attach(const Archive& archive, Store& store, const ArchivePoint& known,
                                    const ArchiveWarning& warn);

}  // namespace skiff
