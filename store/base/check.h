#pragma once

namespace skiff {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace skiff

// Stops the process on a broken invariant, in release builds too. Never for bad input.
#define SKIFF_CHECK(condition) \
  ((condition) ? void() : ::skiff::CheckFailed(#condition, __FILE__, __LINE__))
