// Checks on the arguments of machine-id calls. Each fails with kInvalidArgument.
#pragma once

#include <absl/status/status.h>
#include <skiff/machine_lease_store.h>

#include <cstdint>
#include <string_view>

namespace skiff {

inline constexpr size_t kMaxMachineNameBytes = 255;
inline constexpr int kMaxMachineBits = 31;
// The end of the year 9999. A watermark never falls, so one given in microseconds by mistake would
// make its id unusable for ever.
inline constexpr Timestamp kLastMachineTime{std::chrono::milliseconds(253'402'300'799'999)};

// `what` names the argument in the message.
absl::Status CheckMachineName(std::string_view what, std::string_view name);
absl::Status CheckMachineTime(std::string_view what, Timestamp time);
absl::Status CheckMachineClaim(const MachineClaim& claim);

// How many ids a valid claim may choose from.
inline int64_t IdCount(const MachineClaim& claim) { return int64_t{1} << claim.machine_bits; }

}  // namespace skiff
