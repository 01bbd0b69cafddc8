#include "store/mvcc/compaction.h"

#include <algorithm>
#include <string>
#include <vector>

#include "store/base/status_macros.h"
#include "store/mvcc/reader.h"

namespace skiff {
namespace {

// A step runs in the commit pipeline, so these bound the delay it causes other writers.
constexpr int kStepChanges = 1024;
constexpr int64_t kStepBytes = 4 << 20;

// What the sweeper needs of a log record, copied because a scan must not write.
struct LogEntry {
  Position position;
  std::string key;
  bool is_deletion;
  std::optional<Position> replaced;  // An imported deletion may have none.
  int64_t replaced_value_bytes;
};

void DropFromLog(IndexedBatch& buffer, StoreState& state, Position position, std::string_view key,
                 int64_t value_bytes) {
  buffer.Delete(Table::kLog, LogKey(position));
  state.log_bytes -= LogBytes(key, value_bytes);
}

// Removes what no read at the change's revision or later needs.
absl::Status DropReplaced(IndexedBatch& buffer, StoreState& state, const LogEntry& change) {
  if (change.replaced && change.replaced->revision < change.position.revision) {
    DropFromLog(buffer, state, *change.replaced, change.key, change.replaced_value_bytes);
  }
  buffer.Delete(Table::kHistory, HistoryKey(change.key, change.position));
  if (!change.is_deletion) return absl::OkStatus();

  // The deletion stops counting now, though it may stay until the floor moves again. A store that
  // is over its quota has no way to move it.
  state.log_bytes -= LogBytes(change.key, 0);
  std::string bytes;
  SKIFF_ASSIGN(const bool found, buffer.Get(Table::kKeys, change.key, bytes));
  if (!found) return absl::DataLossError("corruption: the log names a key that the index lacks");
  SKIFF_ASSIGN(const Version newest, DecodeVersion(bytes));
  if (newest.position == change.position) buffer.Delete(Table::kKeys, change.key);
  return absl::OkStatus();
}

// Removes what only a watch from the change's own revision needs.
void Trim(IndexedBatch& buffer, StoreState& state, const LogEntry& change) {
  if (change.replaced && change.replaced->revision == change.position.revision) {
    DropFromLog(buffer, state, *change.replaced, change.key, change.replaced_value_bytes);
  }
  if (change.is_deletion) buffer.Delete(Table::kLog, LogKey(change.position));
}

}  // namespace

bool IsPhysicallyCompacted(const StoreState& state) {
  return state.compacted_to.revision > state.compacted;
}

absl::Status PhysicalCompactionStep(IndexedBatch& buffer, StoreState& state) {
  if (IsPhysicallyCompacted(state)) return absl::OkStatus();
  const Revision compact_revision = state.compacted;

  std::vector<LogEntry> entries;
  Position end{compact_revision + 1};
  int changes = 0;
  int64_t bytes = 0;
  SKIFF_TRY(Reader(buffer, state)
                .ForEachChange(state.deletions_removed_to.revision < compact_revision
                                   ? state.deletions_removed_to
                                   : state.compacted_to,
                               [&](const LogRecord& record) {
                                 const Version& version = record.version;
                                 if (version.position.revision > compact_revision)
                                   return ScanControl::kStop;
                                 if (changes == kStepChanges || bytes >= kStepBytes) {
                                   end = version.position;
                                   return ScanControl::kStop;
                                 }
                                 ++changes;
                                 bytes += LogBytes(record.key, version.value_bytes);
                                 if (record.replaced || version.is_deletion()) {
                                   entries.push_back({version.position, std::string(record.key),
                                                      version.is_deletion(), record.replaced,
                                                      record.replaced_value_bytes});
                                 }
                                 return ScanControl::kContinue;
                               }));

  for (const LogEntry& change : entries) {
    if (change.position >= state.compacted_to) SKIFF_TRY(DropReplaced(buffer, state, change));
    if (change.position.revision < compact_revision) Trim(buffer, state, change);
  }
  state.compacted_to = std::max(state.compacted_to, end);
  state.deletions_removed_to = std::min(end, Position{compact_revision});
  return absl::OkStatus();
}

}  // namespace skiff
