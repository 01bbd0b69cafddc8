#pragma once

#include <skiff/lock.h>

#include <algorithm>
#include <memory>
#include <stop_token>
#include <thread>

#include "store/base/retry.h"

namespace skiff {

// Fails with kAborted if the session has ended.
absl::Status CheckSession(const Session& session);

// How long a caller is willing to wait for a lock or a leader.
class WaitDeadline {
 public:
  WaitDeadline(Kv& kv, const LockOptions& options);

  // Makes the wait end when the session does.
  void TieTo(const Session& session) { session_ = &session; }

  // A view for one call, which gives up on a store that does not answer.
  std::unique_ptr<Kv> Limited() const;

  // Repeats `step`, which takes a Kv& and must be safe to repeat, through an outage.
  template <typename Step>
  auto Retry(Step step) const {
    auto outcome = step(*Limited());
    while (IsTransient(outcome.status()) && !IsError(outcome.status(), Error::kStopped) &&
           Check().ok()) {
      std::this_thread::sleep_for(std::min<Clock::Duration>(kRetryPause, TimeUntil(deadline_)));
      outcome = step(*Limited());
    }
    return outcome;
  }

  // Waits for an event. OK means only that the caller should read the keys again.
  absl::Status WaitForEvent(const WatchRequest& request) const;

 private:
  absl::Status Check() const;

  Kv& kv_;
  const Deadline deadline_;
  const std::chrono::milliseconds least_call_time_;
  const std::stop_token stop_;
  const Session* session_ = nullptr;
};

}  // namespace skiff
