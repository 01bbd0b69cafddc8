#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <vector>

#include "store/mvcc/reader.h"
#include "store/watch/watch_outbox.h"

namespace skiff {

struct Replay {
  std::vector<Event> events;
  Revision through{};  // The last revision that was read completely.
  int64_t size_bytes = 0;
};

// Whether the watch's filters let this kind of event through.
inline bool Wants(const WatchRequest& watch, Event::Type type) {
  return type == Event::Type::kPut ? !watch.no_put : !watch.no_delete;
}

// Reads a watch's events from the log, starting at `from`, which must not be compacted. It stops at
// the end of a revision, with at most `max_bytes` of events unless the first revision is larger,
// and after a bounded amount of reading even if nothing matched.
absl::StatusOr<Replay> ReplayHistory(Reader& reader, const WatchRequest& watch, Revision from,
                                     int64_t max_bytes);

}  // namespace skiff
