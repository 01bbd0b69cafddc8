#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace skiff {

// Counts the memory held by requests under way and replies not yet sent. Any thread may call.
class MemoryBudget {
 public:
  struct Refund {
    int64_t bytes;
    void operator()(MemoryBudget* budget) const { budget->used_bytes_ -= bytes; }
  };
  // Counts against the budget until it is destroyed, which must be before the budget is.
  using Charge = std::unique_ptr<MemoryBudget, Refund>;

  explicit MemoryBudget(int64_t limit_bytes) : limit_bytes_(limit_bytes) {}

  // Never refuses: the memory is in use already.
  Charge Add(int64_t bytes) {
    used_bytes_ += bytes;
    return Charge(this, Refund{bytes});
  }

  int64_t used_bytes() const { return used_bytes_; }
  bool is_half_used() const { return used_bytes_ > limit_bytes_ / 2; }
  int64_t limit_bytes() const { return limit_bytes_; }

 private:
  const int64_t limit_bytes_;
  std::atomic<int64_t> used_bytes_ = 0;
};

}  // namespace skiff
