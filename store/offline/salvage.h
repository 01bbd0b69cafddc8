#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <string>

#include "store/offline/import.h"

namespace skiff {

// Receives a sentence about each loss.
using LossReport = std::function<void(const std::string&)>;

// Copies what can be read of the stopped store in `directory`, and changes nothing there. A key is
// in both `log` and `keys`, so it is lost only if both copies are, or if its value is too large to
// be in `keys`. A key whose newest value is lost is left out, rather than given an older one.
// `into` ends at the newest revision of which there is a trace.
absl::Status SalvageStore(const std::filesystem::path& directory, Import& into,
                          const LossReport& report);

}  // namespace skiff
