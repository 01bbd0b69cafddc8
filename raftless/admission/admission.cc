#include "raftless/admission/admission.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <algorithm>
#include <utility>

namespace skiff {

absl::StatusOr<std::unique_ptr<Meter>> Meter::Create(const AdmissionOptions& options,
                                                     const Clock& clock) {
  if (options.queue_timeout.count() < 0 ||
      options.queue_timeout > AdmissionController::kMaxTimeout) {
    return absl::InvalidArgumentError("admission.queue_timeout must be from zero to one minute");
  }
  if (options.memory_bytes <= 0) {
    return absl::InvalidArgumentError("admission.memory_bytes must be positive");
  }

  std::unique_ptr<Meter> meter(new Meter(options));
  const std::pair<const char*, Budget> budgets[kLaneCount] = {{"reads", options.reads},
                                                              {"scans", options.scans},
                                                              {"writes", options.writes},
                                                              {"liveness", options.liveness}};
  for (int lane = 0; lane < kLaneCount; ++lane) {
    const auto& [name, budget] = budgets[lane];
    auto controller = AdmissionController::Create(
        {.capacity = budget.capacity, .max_queued = budget.max_queued, .clock = &clock});
    if (!controller.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("admission.", name, ": ", controller.status().message()));
    }
    meter->controllers_[lane] = *std::move(controller);
  }
  return meter;
}

bool Meter::HasMemoryFor(Lane lane) const {
  if (lane == Lane::kLiveness) return true;
  // Scans make the large replies, so they stop first and leave room for everything else.
  if (lane == Lane::kScans) return !memory_.is_half_used();
  return memory_.used_bytes() <= memory_.limit_bytes();
}

std::optional<Meter::Permit> Meter::TryAdmit(Lane lane) {
  if (!HasMemoryFor(lane)) return std::nullopt;
  return controller(lane).TryAcquire();
}

void Meter::Admit(Lane lane, const Caller& caller, Done<Permit> done) {
  constexpr int kMost = AdmissionController::kMaxPriority;
  Enqueue({lane, std::clamp(caller.priority, -kMost, kMost), caller.patient, std::move(done)});
}

void Meter::Enqueue(Waiter waiter) {
  if (!HasMemoryFor(waiter.lane)) return RefuseForMemory(std::move(waiter));
  AdmissionController& lane = controller(waiter.lane);
  const int priority = waiter.priority;
  lane.AcquireAsync(priority, queue_timeout_,
                    [this, waiter = std::move(waiter)](absl::StatusOr<Permit> permit) mutable {
                      if (!permit.ok()) return Refuse(std::move(waiter));
                      // The scans that ran meanwhile may have filled the memory with replies.
                      if (waiter.lane == Lane::kScans && !HasMemoryFor(waiter.lane)) {
                        return RefuseForMemory(std::move(waiter));
                      }
                      waiter.done(std::move(permit));
                    });
}

void Meter::RefuseForMemory(Waiter waiter) {
  ++rejected_for_memory_[static_cast<size_t>(waiter.lane)];
  Refuse(std::move(waiter));
}

void Meter::Refuse(Waiter waiter) {
  Error error = Error::kStopped;
  {
    const MutexLock lock(mutex_);
    if (!closed_) {
      if (waiter.patient) return paused_.push_back(std::move(waiter));
      error = Error::kTooManyRequests;
    }
  }
  waiter.done(MakeError(error));
}

void Meter::Tick() {
  for (const auto& controller : controllers_) controller->ExpireWaiters();
  std::vector<Waiter> paused;
  {
    const MutexLock lock(mutex_);
    paused.swap(paused_);
  }
  for (Waiter& waiter : paused) Enqueue(std::move(waiter));
}

void Meter::Close() {
  {
    const MutexLock lock(mutex_);
    closed_ = true;
  }
  for (const auto& controller : controllers_) controller->Close();
  Tick();
}

}  // namespace skiff
