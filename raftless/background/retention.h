#pragma once

#include <skiff/clock.h>
#include <skiff/node_options.h>

#include <deque>
#include <optional>

namespace skiff {

// Decides when to compact, and how far, on etcd's schedule. Only one thread may use it.
class Retention {
 public:
  Retention(const NodeOptions& options, Clock::Instant now)
      : keep_for_(options.keep_history_for),
        keep_revisions_(options.keep_revisions),
        last_due_(now) {}

  // Call it often. Returns the revision to compact to, if that is due.
  std::optional<Revision> Poll(Clock::Instant now, Revision newest);

 private:
  struct Sample {
    Clock::Instant time;
    Revision revision;
  };

  std::optional<Revision> PollByAge(Clock::Instant now, Revision newest);

  const std::chrono::milliseconds keep_for_;
  const int64_t keep_revisions_;
  Clock::Instant last_due_;
  // Ten for each compaction interval, going back as far as history is kept.
  std::deque<Sample> samples_;
};

}  // namespace skiff
