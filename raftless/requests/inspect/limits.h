// What bounds the replies of InspectRequests.
#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <cstdint>

namespace skiff::inspect {

inline constexpr int64_t kDefaultRows = 100;
inline constexpr int64_t kMaxRows = 1000;

// How many rows a request's `limit` stands for.
inline absl::StatusOr<int64_t> RowsFor(int64_t limit, int64_t default_rows = kDefaultRows,
                                       int64_t max_rows = kMaxRows) {
  if (limit < 0) return absl::InvalidArgumentError("limit must not be negative");
  return limit == 0 ? default_rows : std::min(limit, max_rows);
}

// With one more key of the largest size, a reply is still within the 4 MiB that clients accept.
inline constexpr int64_t kMaxReplyBytes = 1 << 20;
// What a row counts for, besides its keys.
inline constexpr int64_t kRowBytes = 128;

// A page ends after this many steps, even if it has found nothing. Each takes about a millisecond.
inline constexpr int kMaxPageSteps = 200;
// What a look-up that may miss the caches adds to a step, in the units of a ReadLimit.
inline constexpr int64_t kSeekWork = 16;

}  // namespace skiff::inspect
