#pragma once

#include <skiff/clock.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <set>

#include "store/base/mutex.h"

namespace skiff {

// The machine's monotonic time, less the stalls in which the node could not take renewals, since
// those must not count against leases. A stall is detected in two ways. If the whole process stops,
// there is a gap between readings, so read the clock at least every kHeartbeat. If one thread
// stops, a StallGuard is held for too long.
class RunningClock final : public Clock {
 public:
  static constexpr std::chrono::milliseconds kHeartbeat{100};
  static constexpr std::chrono::milliseconds kShortestPause = 5 * kHeartbeat;

  // Destroy it when the work that it watches has been done.
  using StallGuard = std::shared_ptr<void>;

  explicit RunningClock(const Clock& machine) : machine_(machine), last_reading_(machine.Now()) {}

  Instant Now() const override {
    const MutexLock lock(mutex_);
    return Advance();
  }

  Timestamp WallTime() const override { return machine_.WallTime(); }

  // The clock stops if the guard is still held after kShortestPause. It must not outlive the clock.
  StallGuard WatchForStall() {
    const MutexLock lock(mutex_);
    const auto entry = stops_.insert(Advance() + kShortestPause);
    return {nullptr, [this, entry](void*) {
              const MutexLock lock(mutex_);
              Advance();
              stops_.erase(entry);
            }};
  }

 private:
  Instant Advance() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Instant reading = machine_.Now();
    if (reading - last_reading_ < kShortestPause) now_ += reading - last_reading_;
    last_reading_ = reading;
    if (!stops_.empty()) now_ = std::min(now_, *stops_.begin());
    return now_;
  }

  const Clock& machine_;
  mutable Mutex mutex_;
  mutable Instant last_reading_ ABSL_GUARDED_BY(mutex_);
  mutable Instant now_ ABSL_GUARDED_BY(mutex_) = last_reading_;
  std::multiset<Instant> stops_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
