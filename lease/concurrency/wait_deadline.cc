#include "lease/concurrency/wait_deadline.h"

#include <skiff/session.h>

#include <string>

#include "store/base/status_macros.h"
#include "store/kv/backend.h"

namespace skiff {
namespace {

// A short timeout is meant for another holder, and should not fail a lock that is free. So a call
// has this long however little is left, and longer if the caller only tries.
constexpr std::chrono::milliseconds kLeastCallTime{250};
constexpr std::chrono::milliseconds kCallTimeOfATry{1000};

}  // namespace

absl::Status CheckSession(const Session& session) {
  const absl::Status status = session.status();
  if (status.ok()) return absl::OkStatus();
  return absl::AbortedError("the place in line was lost: " + std::string(status.message()));
}

WaitDeadline::WaitDeadline(Kv& kv, const LockOptions& options)
    : kv_(kv),
      deadline_(std::min(FromNow(options.timeout), KvBackend::Of(kv)->deadline())),
      least_call_time_(options.timeout.count() > 0 ? kLeastCallTime : kCallTimeOfATry),
      stop_(options.stop) {}

std::unique_ptr<Kv> WaitDeadline::Limited() const {
  return WithLimits(kv_, {std::max(deadline_, FromNow(least_call_time_)), stop_});
}

absl::Status WaitDeadline::Check() const {
  if (stop_.stop_requested()) return absl::CancelledError("the wait was stopped");
  if (session_ != nullptr) SKIFF_TRY(CheckSession(*session_));
  if (HasPassed(deadline_)) return absl::DeadlineExceededError("the wait timed out");
  return absl::OkStatus();
}

absl::Status WaitDeadline::WaitForEvent(const WatchRequest& request) const {
  SKIFF_TRY(Check());
  const absl::StatusOr<std::unique_ptr<Watcher>> watcher =
      Retry([&](Kv& kv) { return kv.Watch(request); });
  absl::Status outcome = watcher.status();
  if (outcome.ok()) {
    const std::stop_callback on_end(session_ != nullptr ? session_->ended() : std::stop_token(),
                                    [&] { (*watcher)->Cancel(); });
    outcome = (*watcher)->Next(TimeUntil(deadline_)).status();
  }
  if (outcome.ok() || IsError(outcome, Error::kCompacted)) return absl::OkStatus();
  SKIFF_TRY(Check());
  return IsTransient(outcome) && !IsError(outcome, Error::kStopped) ? absl::OkStatus() : outcome;
}

}  // namespace skiff
