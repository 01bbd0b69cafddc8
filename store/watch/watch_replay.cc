#include "store/watch/watch_replay.h"

#include <utility>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr int64_t kMaxScannedBytes = 4 << 20;

}  // namespace

absl::StatusOr<Replay> ReplayHistory(Reader& reader, const WatchRequest& watch, Revision from,
                                     int64_t max_bytes) {
  Replay replay{.through = reader.revision()};
  int64_t scanned_bytes = 0;
  Revision current = from;
  // What had been collected before the current revision.
  size_t whole_events = 0;
  int64_t whole_bytes = 0;

  const auto stop_before_current = [&] {
    replay.events.resize(whole_events);
    replay.size_bytes = whole_bytes;
    replay.through = current - 1;
    return ScanControl::kStop;
  };

  SKIFF_TRY(
      reader.ForEachChange({from}, [&](const LogRecord& record) -> absl::StatusOr<ScanControl> {
        if (record.version.position.revision != current) {
          current = record.version.position.revision;
          whole_events = replay.events.size();
          whole_bytes = replay.size_bytes;
          if (scanned_bytes >= kMaxScannedBytes) return stop_before_current();
        }
        scanned_bytes += LogBytes(record.key, record.version.value_bytes);
        if (!watch.keys.Contains(record.key)) return ScanControl::kContinue;

        Event event = ToEvent(record);
        if (!Wants(watch, event.type)) return ScanControl::kContinue;
        if (watch.prev_kv) {
          SKIFF_ASSIGN(event.prev_kv, reader.Before(record));
        }
        replay.size_bytes += SizeBytes(event);
        if (replay.size_bytes > max_bytes && whole_events > 0) return stop_before_current();
        replay.events.push_back(std::move(event));
        return ScanControl::kContinue;
      }));
  return replay;
}

}  // namespace skiff
