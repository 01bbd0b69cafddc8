#include "lease/machine_id/machine_limits.h"

#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>
#include <string>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

bool IsUtf8(std::string_view text) {
  using Handler = nlohmann::json::error_handler_t;
  const nlohmann::json json = text;
  return json.dump(-1, ' ', false, Handler::ignore) == json.dump(-1, ' ', false, Handler::replace);
}

bool HasControlCharacter(std::string_view utf8) {
  unsigned char previous = 0;
  for (const unsigned char byte : utf8) {
    const bool is_c1 = previous == 0xc2 && byte < 0xa0;
    if (byte < 0x20 || byte == 0x7f || is_c1) return true;
    previous = byte;
  }
  return false;
}

template <typename... Problem>
absl::Status Refuse(std::string_view what, const Problem&... problem) {
  return absl::InvalidArgumentError(absl::StrCat("the ", std::string(what), " ", problem...));
}

}  // namespace

absl::Status CheckMachineName(std::string_view what, std::string_view name) {
  if (name.empty()) return Refuse(what, "is empty");
  if (name.size() > kMaxMachineNameBytes) {
    return Refuse(what, "is longer than ", kMaxMachineNameBytes, " bytes");
  }
  if (!IsUtf8(name)) return Refuse(what, "is not UTF-8");
  if (HasControlCharacter(name)) return Refuse(what, "has a control character");
  return absl::OkStatus();
}

absl::Status CheckMachineTime(std::string_view what, Timestamp time) {
  if (time >= Timestamp() && time <= kLastMachineTime) return absl::OkStatus();
  return Refuse(what, "must be in milliseconds since 1970 and before the year 10000, not ",
                time.time_since_epoch().count());
}

absl::Status CheckMachineClaim(const MachineClaim& claim) {
  SKIFF_TRY(CheckMachineName("namespace", claim.name_space));
  SKIFF_TRY(CheckMachineName("instance", claim.instance.name));
  if (claim.machine_bits < 1 || claim.machine_bits > kMaxMachineBits) {
    return Refuse("number of machine bits", "must be 1 to ", kMaxMachineBits, ", not ",
                  claim.machine_bits);
  }
  return CheckMachineTime("reservation", claim.reserved_until);
}

}  // namespace skiff
