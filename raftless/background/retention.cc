#include "raftless/background/retention.h"

#include <algorithm>
#include <chrono>

namespace skiff {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

std::optional<Revision> Retention::Poll(Clock::Instant now, Revision newest) {
  if (keep_for_ > 0ms) return PollByAge(now, newest);
  if (keep_revisions_ == 0 || now - last_due_ < 5min) return std::nullopt;
  last_due_ = now;
  if (newest.value <= keep_revisions_) return std::nullopt;
  return newest - keep_revisions_;
}

std::optional<Revision> Retention::PollByAge(Clock::Instant now, Revision newest) {
  const milliseconds step = std::min<milliseconds>(keep_for_, 1h);
  if (samples_.empty() || now - samples_.back().time >= step / 10)
    samples_.push_back({now, newest});
  if (now - last_due_ < step) return std::nullopt;

  std::optional<Revision> compact_revision;
  while (!samples_.empty() &&
         std::chrono::floor<milliseconds>(now - samples_.front().time) >= keep_for_) {
    compact_revision = samples_.front().revision;
    samples_.pop_front();
  }
  if (compact_revision) last_due_ = now;
  return compact_revision;
}

}  // namespace skiff
