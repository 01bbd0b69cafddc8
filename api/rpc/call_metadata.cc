#include "api/rpc/call_metadata.h"

#include <absl/strings/numbers.h>
#include <skiff/admission_controller.h>

#include <memory>
#include <string>

namespace skiff {

absl::StatusOr<Caller> CallerFromMetadata(FindMetadata find) {
  Caller caller;
  auto token = find("token");
  if (!token) token = find("authorization");
  if (token) {
    constexpr std::string_view kScheme = "Bearer ";
    if (token->starts_with(kScheme)) token->remove_prefix(kScheme.size());
    caller.credentials = std::make_shared<Credentials>(Credentials{.token = std::string(*token)});
  }
  if (const auto priority = find("skiff-priority")) {
    constexpr int kMost = AdmissionController::kMaxPriority;
    if (!absl::SimpleAtoi(std::string(*priority), &caller.priority) || caller.priority < -kMost ||
        caller.priority > kMost) {
      return absl::InvalidArgumentError("skiff-priority must be a whole number from -1024 to 1024");
    }
  }
  return caller;
}

}  // namespace skiff
