#include <skiff/session.h>

#include <absl/strings/str_cat.h>

#include <atomic>
#include <thread>
#include <utility>

#include "lease/waiting.h"
#include "store/base/mutex.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

// One thread renews, and another watches the deadline, since a renewal can hang for longer than the
// lease lasts.
class RenewingSession final : public Session {
 public:
  RenewingSession(Kv& kv, const Clock& clock, const LeaseResponse& lease, Clock::Instant asked)
      : kv_(kv),
        clock_(clock),
        id_(lease.id),
        ttl_(lease.ttl),
        deadline_(After(asked, ttl_)),
        renewer_(&RenewingSession::Renew, this, asked),
        watchdog_(&RenewingSession::WatchDeadline, this) {}

  ~RenewingSession() override {
    if (!close_called_) Close().IgnoreError();
  }

  LeaseId id() const override { return id_; }
  std::stop_token ended() const override { return ended_.get_token(); }

  absl::Status status() const override {
    const MutexLock lock(mutex_);
    return CurrentStatus();
  }

  absl::Status Close() override {
    close_called_ = true;
    End(absl::CancelledError("the session is closed"));
    ended_.request_stop();
    const absl::Status revoked = kv_.Revoke(id_).status();
    return IsError(revoked, Error::kLeaseNotFound) ? absl::OkStatus() : revoked;
  }

 private:
  const absl::Status& CurrentStatus() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (status_.ok() && clock_.Now() >= deadline_) {
      status_ = absl::DeadlineExceededError(absl::StrCat(
          "the lease was not renewed in time", failure_.ok() ? "" : ": ", failure_.message()));
    }
    return status_;
  }

  void End(absl::Status why) {
    const MutexLock lock(mutex_);
    if (CurrentStatus().ok()) status_ = std::move(why);
    changed_.NotifyAll();
  }

  // False if the session has ended.
  bool SleepUntil(Clock::Instant instant) {
    const MutexLock lock(mutex_);
    while (CurrentStatus().ok() && clock_.Now() < instant) {
      changed_.WaitFor(mutex_, PollInterval(clock_, instant));
    }
    return status_.ok();
  }

  void Renew(Clock::Instant asked) {
    const auto interval = std::chrono::milliseconds(ttl_) / 3;
    for (Clock::Instant next = After(asked, interval); SleepUntil(next);) {
      // The server restarts the TTL when the request arrives, which is after this moment.
      asked = clock_.Now();
      const absl::Status renewed = kv_.KeepAlive(id_).status();
      if (IsError(renewed, Error::kLeaseNotFound)) return End(renewed);
      next = renewed.ok() ? After(asked, interval) : asked + kRetryPause;

      const MutexLock lock(mutex_);
      failure_ = renewed;
      if (CurrentStatus().ok() && renewed.ok()) deadline_ = After(asked, ttl_);
    }
  }

  void WatchDeadline() {
    {
      const MutexLock lock(mutex_);
      while (CurrentStatus().ok()) changed_.WaitFor(mutex_, PollInterval(clock_, deadline_));
    }
    ended_.request_stop();
  }

  Kv& kv_;
  const Clock& clock_;
  const LeaseId id_;
  const std::chrono::seconds ttl_;
  std::stop_source ended_;
  std::atomic<bool> close_called_ = false;

  mutable Mutex mutex_;
  CondVar changed_;
  mutable absl::Status status_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);  // The last renewal's error.
  Clock::Instant deadline_ ABSL_GUARDED_BY(mutex_);

  std::jthread renewer_;
  std::jthread watchdog_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Start(Kv& kv, std::chrono::seconds ttl,
                                                        const Clock& clock) {
  const Clock::Instant asked = clock.Now();
  SKIFF_ASSIGN(const LeaseResponse lease, kv.Grant(ttl));
  return std::make_unique<RenewingSession>(kv, clock, lease, asked);
}

}  // namespace skiff
