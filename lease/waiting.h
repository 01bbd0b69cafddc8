// lease/ holds the server's lease deadlines (lessor/), and what clients build on any Kv: sessions,
// locks and elections (concurrency/), and machine ids (machine_id/). This file has the helpers for
// time and retries that they share.
#pragma once

#include <absl/status/status.h>
#include <skiff/clock.h>
#include <skiff/error.h>

#include <algorithm>
#include <chrono>

namespace skiff {

inline const Clock& ClockOrSystem(const Clock* clock) {
  return clock != nullptr ? *clock : Clock::System();
}

// How long to sleep before checking again whether `clock` has reached `instant`. Any clock but the
// machine's may jump at any time.
inline Clock::Duration PollInterval(const Clock& clock, Clock::Instant instant) {
  const Clock::Duration left = instant - clock.Now();
  if (&clock == &Clock::System()) return left;
  return std::min<Clock::Duration>(left, std::chrono::milliseconds(5));
}

// `start + wait`, which saturates instead of overflowing.
template <typename Rep, typename Period>
Clock::Instant After(Clock::Instant start, std::chrono::duration<Rep, Period> wait) {
  if (wait <= wait.zero()) return start;
  const auto room = std::chrono::floor<decltype(wait)>(Clock::Instant::max() - start);
  return wait < room ? start + wait : Clock::Instant::max();
}

// Whether the same request may well succeed if it is made again.
inline bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         IsError(status, Error::kTooManyRequests);
}

inline constexpr std::chrono::milliseconds kRetryPause{100};

}  // namespace skiff
