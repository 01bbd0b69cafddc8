#include <skiff/clock.h>

namespace skiff {
namespace {

class SystemClock final : public Clock {
 public:
  Instant Now() const override { return std::chrono::steady_clock::now(); }
  Timestamp WallTime() const override {
    return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  }
};

}  // namespace

const Clock& Clock::System() {
  static const Clock* const clock = new SystemClock;  // Leaked, so that it outlives other statics.
  return *clock;
}

}  // namespace skiff
