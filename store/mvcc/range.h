#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <limits>

#include "store/mvcc/reader.h"

namespace skiff {

inline constexpr int64_t kWholeRange = std::numeric_limits<int64_t>::max();

// Answers a request that has passed Validate(). It loads only the values that it returns or sorts
// by, and with a limit, its memory is in proportion to the limit. A reply in key order also ends,
// with `more` set if keys remain, once its size reaches `page_bytes`.
absl::StatusOr<RangeResponse> ExecuteRange(Reader& reader, const RangeRequest& request,
                                           int64_t page_bytes = kWholeRange);

// Whether the reply is the range's first keys, in order and unfiltered.
bool IsPlainPage(const RangeRequest& request);

bool HasRevisionBounds(const RangeRequest& request);

}  // namespace skiff
