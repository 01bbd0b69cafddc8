#include "lease/machine_id/machine_queue.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

#include "lease/machine_id/machine_keys.h"
#include "lease/machine_id/machine_limits.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using Entry = MachineQueue::Entry;
using std::chrono::milliseconds;

// Fixed widths make positions sort as text.
std::string Position(Entry entry) {
  return absl::StrFormat("%015d-%010d", entry.time.time_since_epoch().count(), entry.machine_id);
}

std::optional<Entry> ParsePosition(const std::string& position) {
  const size_t dash = position.find('-');
  int64_t millis = 0;
  Entry entry;
  if (dash == std::string::npos || !absl::SimpleAtoi(position.substr(0, dash), &millis) ||
      !absl::SimpleAtoi(position.substr(dash + 1), &entry.machine_id)) {
    return std::nullopt;
  }
  entry.time = Timestamp(milliseconds(millis));
  return Position(entry) == position ? std::optional(entry) : std::nullopt;
}

// A position as a JSON string.
std::string Quote(const std::string& position) { return '"' + position + '"'; }

absl::StatusOr<std::string> StoredPosition(const RangeResponse& found) {
  if (found.kvs.empty()) return Position({});
  const KeyValue& stored = found.kvs.front();
  std::string position = stored.value;
  std::erase(position, '"');
  if (!ParsePosition(position) || Quote(position) != stored.value) {
    return DamagedMachineKey(stored.key);
  }
  return position;
}

}  // namespace

struct MachineQueue::Cursor {
  std::string start;
  std::string limit;
  Compare unchanged;
};

MachineQueue::MachineQueue(const std::string& prefix, const std::string& name)
    : entry_prefix_(prefix + "queue/" + name + "/"),
      start_key_(prefix + "cursor/" + name + "/start"),
      limit_key_(prefix + "cursor/" + name + "/limit") {}

std::string MachineQueue::Key(Entry entry) const { return entry_prefix_ + Position(entry); }

void MachineQueue::Add(Entry entry, TxnRequest& txn) const {
  const std::string position = Quote(Position(entry));
  TxnRequest lower_or_touch_start{
      .when = {Compare::Value(start_key_, Compare::kGreater, position)},
      .then = {PutRequest{.key = start_key_, .value = position}},
      .otherwise = {PutRequest{.key = start_key_, .ignore_value = true}},
  };
  txn.then.emplace_back(PutRequest{.key = Key(entry), .value = std::to_string(entry.machine_id)});
  txn.then.emplace_back(TxnRequest{
      .when = {Compare::Value(limit_key_, Compare::kGreater, position)},
      .then = {std::move(lower_or_touch_start)},
  });
}

absl::StatusOr<std::optional<Entry>> MachineQueue::Oldest(Kv& kv,
                                                          std::optional<Timestamp> cutoff) const {
  const std::string end = Position({cutoff.value_or(kLastMachineTime) + milliseconds(1)});
  for (;;) {
    SKIFF_ASSIGN(const Cursor cursor, ReadCursor(kv));
    if (end <= cursor.start) return std::nullopt;
    const RangeRequest scan{
        .keys = KeyRange::Between(entry_prefix_ + cursor.start, entry_prefix_ + end),
        .limit = 1,
        .keys_only = true,
    };
    SKIFF_ASSIGN(const TxnResponse scanned, kv.Txn({.when = {cursor.unchanged}, .then = {scan}}));
    if (!scanned.succeeded) continue;

    const std::vector<KeyValue>& found = std::get<RangeResponse>(scanned.responses.at(0)).kvs;
    if (found.empty()) {
      if (cutoff) SKIFF_TRY(Advance(kv, cursor, end));
      return std::nullopt;
    }
    const std::string position = found.front().key.substr(entry_prefix_.size());
    const std::optional<Entry> oldest = ParsePosition(position);
    if (!oldest) return DamagedMachineKey(found.front().key);
    SKIFF_TRY(Advance(kv, cursor, position));
    return oldest;
  }
}

absl::StatusOr<MachineQueue::Cursor> MachineQueue::ReadCursor(Kv& kv) const {
  SKIFF_ASSIGN(
      const TxnResponse read,
      kv.Txn({.then = {RangeRequest{.keys = start_key_}, RangeRequest{.keys = limit_key_}}}));
  const auto& start = std::get<RangeResponse>(read.responses.at(0));
  const Revision written = start.kvs.empty() ? Revision() : start.kvs.front().mod_revision;
  Cursor cursor{.unchanged = Compare::ModRevision(start_key_, Compare::kEqual, written)};
  SKIFF_ASSIGN(cursor.start, StoredPosition(start));
  SKIFF_ASSIGN(cursor.limit, StoredPosition(std::get<RangeResponse>(read.responses.at(1))));
  return cursor;
}

absl::Status MachineQueue::Advance(Kv& kv, const Cursor& cursor,
                                   const std::string& empty_before) const {
  if (empty_before == cursor.start) return absl::OkStatus();
  const auto [start, limit] = std::minmax(cursor.limit, empty_before);
  // If the comparison fails, the work is left to the next reader.
  return kv
      .Txn({.when = {cursor.unchanged},
            .then = {PutRequest{.key = start_key_, .value = Quote(start)},
                     PutRequest{.key = limit_key_, .value = Quote(limit)}}})
      .status();
}

}  // namespace skiff
