#include "raftless/background/lease_expirer.h"

#include <skiff/error.h>

#include <algorithm>
#include <vector>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

// This is enough to share syncs well, and few enough to leave permits for keep-alives.
constexpr size_t kMaxExpiringAtOnce = 1024;

}  // namespace

absl::Status LeaseExpirer::Revoke(Batch& batch, LeaseId id) {
  SKIFF_TRY(batch.RevokeLease(id));
  // Watchers hear of the revoke before the lessor does, and must not find the lease renewable. If
  // the batch fails, the next renewal finds the lease's record and takes this back.
  lessor_.SetEnding(id, true);
  return absl::OkStatus();
}

absl::StatusOr<bool> LeaseExpirer::RevokeIfOverdue(Batch& batch, LeaseId id) {
  // If the batch has granted this id, the lessor's entry is for an earlier lease.
  if (!lessor_.IsOverdue(id) || batch.Granted(id)) return false;
  const absl::Status revoked = Revoke(batch, id);
  if (!IsError(revoked, Error::kLeaseNotFound)) SKIFF_TRY(revoked);
  return true;
}

Clock::Duration LeaseExpirer::Tick(Clock::Instant now) {
  if (expiring_ > 0) return Clock::Duration::max();
  const std::vector<LeaseId> overdue = lessor_.Overdue(kMaxExpiringAtOnce + CountFailing());
  const std::vector<LeaseId> due = ChooseDue(overdue, now);
  // Waiting a little longer lets leases that end close together share a sync.
  constexpr std::chrono::milliseconds kSlack{2};
  if (due.empty()) {
    return std::max<Clock::Duration>(lessor_.UntilMoreOverdue(overdue.size()), kSlack);
  }

  expiring_ = due.size();
  for (const LeaseId id : due) {
    dispatcher_.Write(
        dispatcher_.authorizer().ForAdmin(InternalCaller()), {RequestClass::kLiveness},
        [this, id](Batch& batch) { return RevokeIfOverdue(batch, id); },
        [this, id, now](const absl::StatusOr<bool>& revoked) { OnRevoked(id, now, revoked); });
  }
  return Clock::Duration::max();
}

size_t LeaseExpirer::CountFailing() {
  const MutexLock lock(mutex_);
  std::erase_if(failing_, [this](const auto& entry) { return !lessor_.IsOverdue(entry.first); });
  if (failing_.empty()) task_.Report(absl::OkStatus());
  return failing_.size();
}

std::vector<LeaseId> LeaseExpirer::ChooseDue(const std::vector<LeaseId>& overdue,
                                             Clock::Instant now) {
  const MutexLock lock(mutex_);
  std::vector<LeaseId> due;
  std::vector<LeaseId> retries;
  for (const LeaseId id : overdue) {
    const auto failed = failing_.find(id);
    if (failed == failing_.end()) {
      due.push_back(id);
    } else if (failed->second.IsDue(now)) {
      retries.push_back(id);
    }
  }
  due.insert(due.end(), retries.begin(), retries.end());
  if (due.size() > kMaxExpiringAtOnce) due.erase(due.begin() + kMaxExpiringAtOnce, due.end());
  return due;
}

void LeaseExpirer::OnRevoked(LeaseId id, Clock::Instant started,
                             const absl::StatusOr<bool>& revoked) {
  if (!revoked.ok()) {
    const MutexLock lock(mutex_);
    failing_[id].Fail(started);
    task_.Report(revoked.status());
  } else if (*revoked) {
    lessor_.Remove(id);
  }
  if (--expiring_ == 0) ticker_.Wake();
}

}  // namespace skiff
