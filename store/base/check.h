// store/base/ holds what every layer uses: checks, errors, encodings, locks and files. It depends
// on no other folder. Bad input gets a Status, and only a broken invariant stops the process.
#pragma once

namespace skiff {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace skiff

// Stops the process on a broken invariant, in release builds too. Never use it for bad input.
#define SKIFF_CHECK(condition) \
  ((condition) ? void() : ::skiff::CheckFailed(#condition, __FILE__, __LINE__))
