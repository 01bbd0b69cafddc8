#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "raftless/util/done.h"
#include "store/base/mutex.h"

namespace skiff {

// Calls `start` with a Done, and waits for what that is given.
template <typename T, typename Start>
absl::StatusOr<T> Await(Start start) {
  struct Slot {
    Mutex mutex;
    CondVar arrived;
    std::optional<absl::StatusOr<T>> outcome;
  };
  // Shared, so that we can be woken after the lock is let go. Before that, we would only run into
  // it.
  const auto slot = std::make_shared<Slot>();
  start(Done<T>([slot](absl::StatusOr<T> outcome) {
    {
      const MutexLock lock(slot->mutex);
      slot->outcome = std::move(outcome);
    }
    slot->arrived.NotifyOne();
  }));
  const MutexLock lock(slot->mutex);
  while (!slot->outcome) slot->arrived.Wait(slot->mutex);
  return *std::move(slot->outcome);
}

}  // namespace skiff
