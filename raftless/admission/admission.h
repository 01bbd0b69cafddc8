#pragma once

#include <absl/functional/any_invocable.h>
#include <skiff/admission_controller.h>
#include <skiff/node_options.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "raftless/admission/caller.h"
#include "raftless/admission/memory_budget.h"
#include "store/base/mutex.h"

namespace skiff {

// A kind of work, with a budget of its own.
enum class Lane { kReads, kScans, kWrites, kLiveness };
inline constexpr int kLaneCount = 4;

// Decides when a request may start. Any thread may call.
class Meter {
 public:
  using Permit = AdmissionController::Permit;

  static absl::StatusOr<std::unique_ptr<Meter>> Create(const AdmissionOptions& options,
                                                       const Clock& clock);

  // A permit, if the request can start at once.
  std::optional<Permit> TryAdmit(Lane lane);
  // Fails with kStopped or, unless the caller is patient, with kTooManyRequests. `done` may run on
  // a thread that is giving a permit back, so it should only hand work on.
  void Admit(Lane lane, const Caller& caller, Done<Permit> done);

  // Times out waiters, and lets paused callers try again. Call it often.
  void Tick();
  void Close();

  ByteBudget& memory() { return memory_; }
  AdmissionController::Stats stats(Lane lane) const { return controller(lane).stats(); }
  uint64_t rejected_for_memory(Lane lane) const {
    return rejected_for_memory_[static_cast<size_t>(lane)];
  }

 private:
  struct Waiter {
    Lane lane;
    int priority;
    bool patient;
    Done<Permit> done;
  };

  explicit Meter(const AdmissionOptions& options)
      : queue_timeout_(options.queue_timeout), memory_(options.memory_bytes) {}

  AdmissionController& controller(Lane lane) const {
    return *controllers_[static_cast<size_t>(lane)];
  }
  bool HasMemoryFor(Lane lane) const;
  void Enqueue(Waiter waiter);
  void RefuseForMemory(Waiter waiter);
  void Refuse(Waiter waiter);

  const std::chrono::milliseconds queue_timeout_;
  ByteBudget memory_;
  std::array<std::unique_ptr<AdmissionController>, kLaneCount> controllers_;
  std::array<std::atomic<uint64_t>, kLaneCount> rejected_for_memory_{};

  Mutex mutex_;
  std::vector<Waiter> paused_ ABSL_GUARDED_BY(mutex_);  // At most one for each open stream.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace skiff
