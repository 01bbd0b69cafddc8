#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <utility>

namespace skiff {

inline absl::Status StatusOf(absl::Status status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

}  // namespace skiff

// Returns the error, if any, of a Status or StatusOr.
#define SKIFF_TRY(...)                                                                  \
  do {                                                                                  \
    if (absl::Status skiff_status = ::skiff::StatusOf(__VA_ARGS__); !skiff_status.ok()) \
      return skiff_status;                                                              \
  } while (false)

// Assigns the value of a StatusOr to `target`, which may be a declaration, or returns its error.
#define SKIFF_ASSIGN(target, ...) \
  SKIFF_ASSIGN_VIA(SKIFF_JOIN(skiff_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define SKIFF_ASSIGN_VIA(result, target, ...)          \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define SKIFF_JOIN(a, b) SKIFF_JOIN_EXPANDED(a, b)
#define SKIFF_JOIN_EXPANDED(a, b) a##b
