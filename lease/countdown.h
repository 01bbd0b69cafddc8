#pragma once

#include <skiff/clock.h>

#include <algorithm>
#include <chrono>

namespace skiff {

// The timing of one lease, shared by Lease and the lessor.
class Countdown {
 public:
  Countdown(std::chrono::seconds ttl, Clock::Instant now) : ttl_(ttl) { Renew(now); }

  std::chrono::seconds ttl() const { return ttl_; }
  Clock::Instant deadline() const { return deadline_; }

  // A lease is still alive at its deadline exactly.
  bool Expired(Clock::Instant now) const { return now > deadline_; }

  // Rounded down, and never negative.
  std::chrono::seconds Remaining(Clock::Instant now) const {
    return Expired(now) ? std::chrono::seconds(0)
                        : std::chrono::floor<std::chrono::seconds>(deadline_ - now);
  }

  void Renew(Clock::Instant now) {
    // Nanoseconds span 292 years, and a TTL may be as long.
    const auto room = std::chrono::floor<std::chrono::seconds>(Clock::Instant::max() -
                                                               std::max(now, Clock::Instant()));
    deadline_ = now + std::min(ttl_, room);
  }

  // Resumes a countdown that began before a restart.
  void ResumeUntil(Clock::Instant deadline) { deadline_ = deadline; }

 private:
  std::chrono::seconds ttl_;
  Clock::Instant deadline_;
};

}  // namespace skiff
