#include "raftless/admission/ageing_queue.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "store/base/check.h"

namespace skiff {

void AgeingQueue::Push(uint64_t id, int priority, Clock::Instant now) {
  if (ids_.size() == slot_count()) Repack();
  ids_.push_back(id);
  SetRank(ids_.size() - 1, Rank(priority) * step_ - now.time_since_epoch().count());
}

void AgeingQueue::Remove(uint64_t id) {
  const auto found = std::ranges::lower_bound(ids_, id);
  SKIFF_CHECK(found != ids_.end() && *found == id);
  SetRank(static_cast<size_t>(found - ids_.begin()), kVacant);
}

uint64_t AgeingQueue::Front(Clock::Instant now) const {
  SKIFF_CHECK(!tree_.empty() && tree_[1] != kVacant);
  Rank into_step = (tree_[1] + now.time_since_epoch().count()) % step_;
  if (into_step < 0) into_step += step_;
  const Rank least_tying = tree_[1] - into_step;

  size_t node = 1;
  while (node < slot_count()) node = tree_[2 * node] >= least_tying ? 2 * node : 2 * node + 1;
  return ids_[node - slot_count()];
}

void AgeingQueue::SetRank(size_t slot, Rank rank) {
  size_t node = slot_count() + slot;
  tree_[node] = rank;
  for (node /= 2; node > 0; node /= 2) tree_[node] = std::max(tree_[2 * node], tree_[2 * node + 1]);
}

void AgeingQueue::Repack() {
  constexpr size_t kFewestSlots = 16;
  std::vector<std::pair<uint64_t, Rank>> waiting;
  for (size_t slot = 0; slot < ids_.size(); ++slot) {
    const Rank rank = tree_[slot_count() + slot];
    if (rank != kVacant) waiting.emplace_back(ids_[slot], rank);
  }
  ids_.clear();
  tree_.assign(2 * std::bit_ceil(std::max(kFewestSlots, 2 * waiting.size())), kVacant);
  for (const auto& [id, rank] : waiting) {
    ids_.push_back(id);
    SetRank(ids_.size() - 1, rank);
  }
}

}  // namespace skiff
