// bcrypt. By design each call takes tens of milliseconds.
#pragma once

#include <absl/status/statusor.h>

#include <string>

namespace skiff {

inline constexpr size_t kMaxPasswordBytes = 72;  // It reads no more.

absl::StatusOr<std::string> HashPassword(const std::string& password, int cost);
bool IsPassword(const std::string& password, const std::string& hash);

}  // namespace skiff
