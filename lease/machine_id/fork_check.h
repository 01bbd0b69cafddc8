#pragma once

#include <absl/status/status.h>
#include <pthread.h>

#include <atomic>

namespace skiff {

// Tells a forked child that an object is only a copy of its parent's. It makes no system call.
class ForkCheck {
 public:
  absl::Status status() const {
    if (forks().load(std::memory_order_relaxed) == forks_at_start_) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the machine id belongs to the process that forked this one");
  }

 private:
  static std::atomic<int>& forks() {
    static std::atomic<int> count = 0;
    [[maybe_unused]] static const int installed = pthread_atfork(nullptr, nullptr, [] { ++count; });
    return count;
  }

  const int forks_at_start_ = forks();
};

}  // namespace skiff
