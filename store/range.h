#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include "store/reader.h"

namespace skiff {

// Answers a request that has passed Validate(). It loads only the values that it returns or sorts
// by, and with a limit, its memory is in proportion to the limit.
absl::StatusOr<RangeResponse> ExecuteRange(Reader& reader, const RangeRequest& request);

// Whether the reply is the range's first keys, in order and unfiltered.
bool IsPlainPage(const RangeRequest& request);

bool HasRevisionBounds(const RangeRequest& request);

}  // namespace skiff
