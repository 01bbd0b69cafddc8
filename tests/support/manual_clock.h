#pragma once

#include <skiff/clock.h>

#include <atomic>
#include <chrono>

namespace skiff {

// A clock that moves only when told to.
class ManualClock final : public Clock {
 public:
  Instant Now() const override { return Instant(Duration(monotonic_ns_.load())); }
  Timestamp WallTime() const override {
    return Timestamp(std::chrono::floor<std::chrono::milliseconds>(Duration(wall_ns_.load())));
  }

  void Advance(Duration elapsed) {
    monotonic_ns_ += elapsed.count();
    wall_ns_ += elapsed.count();
  }
  // Moves the wall clock alone, as an operator or a time daemon would.
  void StepWall(Duration step) { wall_ns_ += step.count(); }

 private:
  std::atomic<int64_t> monotonic_ns_ = 1'000'000'000;
  std::atomic<int64_t> wall_ns_ = 1'800'000'000'000'000'000;
};

}  // namespace skiff
