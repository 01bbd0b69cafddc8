#pragma once

#include <absl/numeric/int128.h>
#include <skiff/clock.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace skiff {

// Orders waiters by priority plus the whole steps they have waited, and ties by arrival. Each
// operation takes amortised O(log n). Not thread-safe.
//
// A heap does not work, because two waiters that gain priority at different moments keep changing
// places. Instead each waiter has the fixed rank `priority * step - arrival`, and its aged priority
// is `floor((rank + now) / step)`. The highest rank therefore has the best aged priority. From that
// follows the lowest rank that ties with it, and a tree of maxima over the order of arrival finds
// the first waiter with at least that rank.
class AgeingQueue {
 public:
  explicit AgeingQueue(Clock::Duration step) : step_(step.count()) {}

  // Ids must rise, and time must not fall, from one call to the next.
  void Push(uint64_t id, int priority, Clock::Instant now);
  // `id` must be in the queue.
  void Remove(uint64_t id);
  // Returns the id of the waiter that goes next. The queue must not be empty.
  uint64_t Front(Clock::Instant now) const;

 private:
  using Rank = absl::int128;  // A step may fill 64 bits by itself.
  static constexpr Rank kVacant = absl::Int128Min();

  size_t slot_count() const { return tree_.size() / 2; }
  void SetRank(size_t slot, Rank rank);
  // Drops the vacated slots, and leaves at least half of all slots free.
  void Repack();

  int64_t step_;
  std::vector<uint64_t> ids_;  // By slot, in order of arrival.
  // Node i holds the greater of nodes 2i and 2i + 1. The second half holds the slots' ranks.
  std::vector<Rank> tree_;
};

}  // namespace skiff
