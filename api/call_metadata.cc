#include "api/call_metadata.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <skiff/admission_controller.h>

#include <memory>
#include <string>

namespace skiff {

absl::StatusOr<Caller> CallerFromMetadata(FindMetadata find) {
  Caller caller;
  auto token = find("token");
  if (!token) token = find("authorization");
  if (token) {
    caller.credentials = std::make_shared<Credentials>(
        Credentials{.token = std::string(absl::StripPrefix(*token, "Bearer "))});
  }
  if (const auto priority = find("skiff-priority")) {
    constexpr int kMost = AdmissionController::kMaxPriority;
    if (!absl::SimpleAtoi(*priority, &caller.priority) || caller.priority < -kMost ||
        caller.priority > kMost) {
      return absl::InvalidArgumentError("skiff-priority must be a whole number from -1024 to 1024");
    }
  }
  return caller;
}

}  // namespace skiff
