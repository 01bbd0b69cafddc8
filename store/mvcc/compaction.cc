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
struct Passed {
  Position position;
  std::string key;
  bool is_deletion;
  std::optional<Position> replaced;  // An imported deletion may have none.
  int64_t replaced_value_bytes;
};

void DropFromLog(WriteBuffer& buffer, StoreState& state, Position position, std::string_view key,
                 int64_t value_bytes) {
  buffer.Delete(Table::kLog, LogKey(position));
  state.log_bytes -= LogBytes(key, value_bytes);
}

// Removes what no read at the change's revision or later needs.
absl::Status DropReplaced(WriteBuffer& buffer, StoreState& state, const Passed& change) {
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
void Trim(WriteBuffer& buffer, StoreState& state, const Passed& change) {
  if (change.replaced && change.replaced->revision == change.position.revision) {
    DropFromLog(buffer, state, *change.replaced, change.key, change.replaced_value_bytes);
  }
  if (change.is_deletion) buffer.Delete(Table::kLog, LogKey(change.position));
}

}  // namespace

bool IsSwept(const StoreState& state) { return state.swept.revision > state.compacted; }

absl::Status SweepStep(WriteBuffer& buffer, StoreState& state) {
  if (IsSwept(state)) return absl::OkStatus();
  const Revision floor = state.compacted;

  std::vector<Passed> passed;
  Position end{floor + 1};
  int changes = 0;
  int64_t bytes = 0;
  SKIFF_TRY(Reader(buffer, state)
                .ForEachChange(state.trimmed.revision < floor ? state.trimmed : state.swept,
                               [&](const LogRecord& record) {
                                 const Version& version = record.version;
                                 if (version.position.revision > floor) return Then::kStop;
                                 if (changes == kStepChanges || bytes >= kStepBytes) {
                                   end = version.position;
                                   return Then::kStop;
                                 }
                                 ++changes;
                                 bytes += LogBytes(record.key, version.value_bytes);
                                 if (record.replaced || version.is_deletion()) {
                                   passed.push_back({version.position, std::string(record.key),
                                                     version.is_deletion(), record.replaced,
                                                     record.replaced_value_bytes});
                                 }
                                 return Then::kContinue;
                               }));

  for (const Passed& change : passed) {
    if (change.position >= state.swept) SKIFF_TRY(DropReplaced(buffer, state, change));
    if (change.position.revision < floor) Trim(buffer, state, change);
  }
  state.swept = std::max(state.swept, end);
  state.trimmed = std::min(end, Position{floor});
  return absl::OkStatus();
}

}  // namespace skiff
