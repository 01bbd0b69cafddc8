#include "store/mvcc/compaction.h"

#include <algorithm>
#include <string>
#include <vector>

#include "store/base/status_macros.h"
#include "store/mvcc/reader.h"

namespace skiff {
namespace {

// A step runs on the committer's thread, so these bound how long it delays other writers.
constexpr int kStepChanges = 1024;
constexpr int64_t kStepBytes = 4 << 20;

// What compaction needs of a log record. It is copied out because a scan's visitor must not write.
struct LogEntry {
  Position position;
  std::string key;
  bool is_deletion;
  std::optional<Position> replaced;  // An imported deletion may have none.
  int64_t replaced_value_bytes;
};

void DropFromLog(IndexedBatch& writes, StoreState& state, Position position, std::string_view key,
                 int64_t value_bytes) {
  writes.Delete(Table::kLog, LogKey(position));
  state.log_bytes -= LogBytes(key, value_bytes);
}

// Removes what no read at the change's revision or later needs.
absl::Status DropReplaced(const Tables& tables, IndexedBatch& writes, StoreState& state,
                          const LogEntry& change) {
  if (change.replaced && change.replaced->revision < change.position.revision) {
    DropFromLog(writes, state, *change.replaced, change.key, change.replaced_value_bytes);
  }
  writes.Delete(Table::kHistory, HistoryKey(change.key, change.position));
  if (!change.is_deletion) return absl::OkStatus();

  // The deletion stops counting against the quota now, although its record may stay until the next
  // compaction. A store that is over its quota cannot make the new revision that one would need.
  state.log_bytes -= LogBytes(change.key, 0);
  std::string bytes;
  SKIFF_ASSIGN(const bool found, tables.Get(Table::kKeys, change.key, bytes));
  if (!found) return absl::DataLossError("corruption: the log names a key that the index lacks");
  SKIFF_ASSIGN(const Version newest, DecodeVersion(bytes));
  if (newest.position == change.position) writes.Delete(Table::kKeys, change.key);
  return absl::OkStatus();
}

// Removes what only a watch from the change's own revision needs.
void DropWatchOnly(IndexedBatch& writes, StoreState& state, const LogEntry& change) {
  if (change.replaced && change.replaced->revision == change.position.revision) {
    DropFromLog(writes, state, *change.replaced, change.key, change.replaced_value_bytes);
  }
  if (change.is_deletion) writes.Delete(Table::kLog, LogKey(change.position));
}

}  // namespace

bool IsPhysicallyCompacted(const StoreState& state) {
  return state.replaced_removed_to.revision > state.compacted;
}

absl::Status PhysicalCompactionStep(const Tables& tables, IndexedBatch& writes, StoreState& state) {
  if (IsPhysicallyCompacted(state)) return absl::OkStatus();
  const Revision compact_revision = state.compacted;

  std::vector<LogEntry> entries;
  Position end{compact_revision + 1};
  int changes = 0;
  int64_t bytes = 0;
  const auto collect = [&](const LogRecord& record) {
    const Version& version = record.version;
    if (version.position.revision > compact_revision) return ScanControl::kStop;
    if (changes == kStepChanges || bytes >= kStepBytes) {
      end = version.position;
      return ScanControl::kStop;
    }
    ++changes;
    bytes += LogBytes(record.key, version.value_bytes);
    if (record.replaced || version.is_deletion()) {
      entries.push_back({version.position, std::string(record.key), version.is_deletion(),
                         record.replaced, record.replaced_value_bytes});
    }
    return ScanControl::kContinue;
  };
  const Position start = state.deletions_removed_to.revision < compact_revision
                             ? state.deletions_removed_to
                             : state.replaced_removed_to;
  SKIFF_TRY(Reader(tables, state).ForEachChange(start, collect));

  for (const LogEntry& change : entries) {
    if (change.position >= state.replaced_removed_to) {
      SKIFF_TRY(DropReplaced(tables, writes, state, change));
    }
    if (change.position.revision < compact_revision) DropWatchOnly(writes, state, change);
  }
  state.replaced_removed_to = std::max(state.replaced_removed_to, end);
  state.deletions_removed_to = std::min(end, Position{compact_revision});
  return absl::OkStatus();
}

}  // namespace skiff
