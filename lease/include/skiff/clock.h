#pragma once

#include <skiff/types.h>

#include <chrono>

namespace skiff {

// The source of time. Pass your own wherever one is accepted to test without sleeping.
// Implementations must be thread-safe.
class Clock {
 public:
  using Duration = std::chrono::nanoseconds;
  using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

  // The machine's clocks.
  static const Clock& System();

  virtual ~Clock() = default;

  // Monotonic time, for deadlines.
  virtual Instant Now() const = 0;
  // Calendar time, which may step either way.
  virtual Timestamp WallTime() const = 0;
};

}  // namespace skiff
