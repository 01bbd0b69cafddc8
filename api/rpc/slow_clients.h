// A client may send a request or read a reply as slowly as it likes, until the memory held for it
// is needed. Every transport follows this one rule.
#pragma once

#include <chrono>
#include <cstdint>

#include "raftless/admission/memory_budget.h"

namespace skiff {

// Less than this is small beside the fixed cost of a call, and is not worth shedding by itself.
inline constexpr int64_t kNegligibleBytes = 4 << 10;

// Whether `bytes` have waited for their client for too long, and must be given up: memory is short,
// and the client has had 5 s, plus 1 s for each 2 MiB.
inline bool MustShed(const MemoryBudget& memory, int64_t bytes,
                     std::chrono::steady_clock::duration waited) {
  return memory.is_half_used() && waited > std::chrono::seconds(5 + bytes / (2 << 20));
}

}  // namespace skiff
