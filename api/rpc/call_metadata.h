#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string_view>

#include "raftless/admission/caller.h"

namespace skiff {

// Gives the first value that a call's metadata has for a key.
using FindMetadata = absl::FunctionRef<std::optional<std::string_view>(std::string_view key)>;

// Reads the token and the priority, whichever transport has brought them.
absl::StatusOr<Caller> CallerFromMetadata(FindMetadata find);

}  // namespace skiff
