#include "raftless/admission/admission.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <algorithm>
#include <utility>

namespace skiff {

absl::StatusOr<std::unique_ptr<Admission>> Admission::Create(const AdmissionOptions& options,
                                                             const Clock& clock) {
  if (options.queue_timeout.count() < 0 ||
      options.queue_timeout > AdmissionController::kMaxTimeout) {
    return absl::InvalidArgumentError("admission.queue_timeout must be from zero to one minute");
  }
  if (options.memory_bytes <= 0) {
    return absl::InvalidArgumentError("admission.memory_bytes must be positive");
  }

  std::unique_ptr<Admission> admission(new Admission(options));
  const std::pair<const char*, Budget> budgets[kRequestClassCount] = {
      {"reads", options.reads},
      {"scans", options.scans},
      {"writes", options.writes},
      {"liveness", options.liveness}};
  for (int request_class = 0; request_class < kRequestClassCount; ++request_class) {
    const auto& [name, budget] = budgets[request_class];
    auto controller = AdmissionController::Create(
        {.capacity = budget.capacity, .max_queued = budget.max_queued, .clock = &clock});
    if (!controller.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("admission.", name, ": ", controller.status().message()));
    }
    admission->controllers_[request_class] = *std::move(controller);
  }
  return admission;
}

bool Admission::HasMemoryFor(RequestClass request_class) const {
  if (request_class == RequestClass::kLiveness) return true;
  // Scans make the large replies, so they stop first and leave room for everything else.
  if (request_class == RequestClass::kScans) return !memory_.is_half_used();
  return memory_.used_bytes() <= memory_.limit_bytes();
}

std::optional<Admission::Permit> Admission::TryAdmit(RequestClass request_class) {
  if (!HasMemoryFor(request_class)) return std::nullopt;
  return controller(request_class).TryAcquire();
}

void Admission::Admit(RequestClass request_class, const Caller& caller, Done<Permit> done) {
  constexpr int kMost = AdmissionController::kMaxPriority;
  Enqueue({request_class, std::clamp(caller.priority, -kMost, kMost), caller.retry_on_overload,
           std::move(done)});
}

void Admission::Enqueue(Waiter waiter) {
  if (!HasMemoryFor(waiter.request_class)) return RefuseForMemory(std::move(waiter));
  AdmissionController& queue = controller(waiter.request_class);
  const int priority = waiter.priority;
  queue.AcquireAsync(
      priority, queue_timeout_,
      [this, waiter = std::move(waiter)](absl::StatusOr<Permit> permit) mutable {
        if (!permit.ok()) return Refuse(std::move(waiter));
        // The scans that ran meanwhile may have filled the memory with replies.
        if (waiter.request_class == RequestClass::kScans && !HasMemoryFor(waiter.request_class)) {
          return RefuseForMemory(std::move(waiter));
        }
        waiter.done(std::move(permit));
      });
}

void Admission::RefuseForMemory(Waiter waiter) {
  ++rejected_for_memory_[static_cast<size_t>(waiter.request_class)];
  Refuse(std::move(waiter));
}

void Admission::Refuse(Waiter waiter) {
  Error error = Error::kStopped;
  {
    const MutexLock lock(mutex_);
    if (!closed_) {
      if (waiter.retry_on_overload) return paused_.push_back(std::move(waiter));
      error = Error::kTooManyRequests;
    }
  }
  waiter.done(MakeError(error));
}

void Admission::Tick() {
  for (const auto& controller : controllers_) controller->ExpireWaiters();
  std::vector<Waiter> paused;
  {
    const MutexLock lock(mutex_);
    paused.swap(paused_);
  }
  for (Waiter& waiter : paused) Enqueue(std::move(waiter));
}

void Admission::Close() {
  {
    const MutexLock lock(mutex_);
    closed_ = true;
  }
  for (const auto& controller : controllers_) controller->Close();
  Tick();
}

}  // namespace skiff
