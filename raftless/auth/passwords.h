// Hashes and checks passwords with bcrypt. By design, each call takes tens of milliseconds.
#pragma once

#include <absl/status/statusor.h>

#include <string>

namespace skiff {

inline constexpr size_t kMaxPasswordBytes = 72;  // bcrypt ignores the rest.

absl::StatusOr<std::string> HashPassword(const std::string& password, int cost);
bool IsPassword(const std::string& password, const std::string& hash);

}  // namespace skiff
