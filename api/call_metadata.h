#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <optional>

#include "raftless/caller.h"

namespace skiff {

// Gives the first value that a call's metadata has for a key.
using FindMetadata = absl::FunctionRef<std::optional<absl::string_view>(const char* key)>;

// Reads the token and the priority, whichever transport has brought them.
absl::StatusOr<Caller> CallerFromMetadata(FindMetadata find);

}  // namespace skiff
