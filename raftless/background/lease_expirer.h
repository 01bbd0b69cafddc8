#pragma once

#include <atomic>

#include "lease/lessor/lessor.h"
#include "raftless/exec/dispatcher.h"
#include "raftless/util/ticker.h"

namespace skiff {

// Expires leases. The lessor says which are overdue, and each is revoked by an urgent write that
// deletes the lease and its keys. The lessor forgets a lease only once that write is durable.
class LeaseExpirer {
 public:
  LeaseExpirer(Dispatcher& dispatcher, Lessor& lessor, Ticker& ticker)
      : dispatcher_(dispatcher), lessor_(lessor), ticker_(ticker) {}

  // Starts revoking the leases that are overdue, and returns how long the next call can wait. Only
  // the ticker may call.
  Clock::Duration Tick();

  // Deletes the lease and its keys in `batch`, or fails with kLeaseNotFound. Call Lessor::Remove()
  // once the batch is durable.
  absl::Status Revoke(Batch& batch, LeaseId id);
  // Does the same if the lease is overdue, and returns whether it was.
  absl::StatusOr<bool> RevokeIfOverdue(Batch& batch, LeaseId id);

 private:
  Dispatcher& dispatcher_;
  Lessor& lessor_;
  Ticker& ticker_;
  std::atomic<size_t> expiring_ = 0;  // How many revokes Tick() has under way.
};

}  // namespace skiff
