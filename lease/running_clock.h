#pragma once

#include <skiff/clock.h>

#include <chrono>

#include "store/mutex.h"

namespace skiff {

// The machine's time, less any while the whole process stood still: stopped by a signal, swapped
// out, or on a suspended virtual machine. Holders could not renew then, so it must not count
// against their leases. A pause shows as a gap between readings, so read it at least every
// kHeartbeat.
class RunningClock final : public Clock {
 public:
  static constexpr std::chrono::milliseconds kHeartbeat{100};

  explicit RunningClock(const Clock& machine) : machine_(machine), last_reading_(machine.Now()) {}

  Instant Now() const override {
    constexpr auto kShortestPause = 5 * kHeartbeat;
    const MutexLock lock(mutex_);
    const Instant reading = machine_.Now();
    const Duration gap = reading - last_reading_;
    if (gap >= kShortestPause) paused_ += gap;
    last_reading_ = reading;
    return reading - paused_;
  }

  Timestamp WallTime() const override { return machine_.WallTime(); }

 private:
  const Clock& machine_;
  mutable Mutex mutex_;
  mutable Instant last_reading_ ABSL_GUARDED_BY(mutex_);
  mutable Duration paused_ ABSL_GUARDED_BY(mutex_){};
};

}  // namespace skiff
