#pragma once

#include <optional>
#include <utility>

#include "raftless/caller.h"
#include "store/mutex.h"

namespace skiff {

// Calls `start` with a Done, and waits for what that is given.
template <typename T, typename Start>
absl::StatusOr<T> Await(Start start) {
  struct {
    Mutex mutex;
    CondVar arrived;
    std::optional<absl::StatusOr<T>> outcome;
  } slot;
  start(Done<T>([&slot](absl::StatusOr<T> outcome) {
    // Notifying under the lock keeps the slot alive until we are through with it.
    const MutexLock lock(slot.mutex);
    slot.outcome = std::move(outcome);
    slot.arrived.NotifyOne();
  }));
  const MutexLock lock(slot.mutex);
  while (!slot.outcome) slot.arrived.Wait(slot.mutex);
  return *std::move(slot.outcome);
}

}  // namespace skiff
