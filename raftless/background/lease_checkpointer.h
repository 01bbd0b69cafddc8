#pragma once

#include <absl/status/statusor.h>
#include <skiff/clock.h>

#include <atomic>
#include <chrono>
#include <memory>

#include "lease/lessor/lessor.h"
#include "raftless/exec/dispatcher.h"
#include "store/base/mutex.h"
#include "store/store.h"

namespace skiff {

// Carries the lessor's deadlines across restarts, by the scheme in lease/lessor/lessor.h.
class LeaseCheckpointer {
 public:
  // Call before anything else writes. A store that cannot be written to still opens.
  static absl::StatusOr<std::unique_ptr<LeaseCheckpointer>> Recover(Store& store,
                                                                    const Clock& clock);

  Lessor& lessor() { return lessor_; }

  // Saves the running time now and then, while any lease depends on it. One thread may call.
  void Tick(Dispatcher& dispatcher);

  // Makes the next start ignore the stored deadlines. This works on a full disk, and lets a renewal
  // be acknowledged though it could not be written. Any thread may call.
  absl::Status DistrustDeadlines();

  // Checkpoints every lease: writes its deadline to its record. Call only while nothing else
  // writes.
  absl::Status SaveDeadlines();

 private:
  LeaseCheckpointer(Store& store, const Clock& clock, std::chrono::milliseconds running_time,
                    const std::vector<LeaseRecord>& records)
      : store_(store),
        lessor_(clock, running_time, records),
        started_(running_time),
        saved_(running_time) {}

  Store& store_;
  Lessor lessor_;
  const std::chrono::milliseconds started_;
  std::chrono::milliseconds saved_;
  std::atomic<bool> saving_ = false;

  Mutex mutex_;
  bool trusted_ ABSL_GUARDED_BY(mutex_) = false;  // The flag is set, or may be.
};

}  // namespace skiff
