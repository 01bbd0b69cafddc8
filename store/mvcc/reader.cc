#include "store/mvcc/reader.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

// How many values to ask the tables for at once.
constexpr size_t kValuesPerRead = 256;

absl::Status MissingFromLog(Position position) {
  return absl::DataLossError(absl::StrCat("corruption: the log lacks change ",
                                          position.sub_revision, " of revision ",
                                          position.revision.value));
}

// Reads a record that a version or another record names, and that must therefore exist.
absl::StatusOr<std::string> ReadLog(const Tables& tables, Position position) {
  std::string bytes;
  SKIFF_ASSIGN(const bool found, tables.Get(Table::kLog, LogKey(position), bytes));
  if (!found) return MissingFromLog(position);
  return bytes;
}

absl::StatusOr<std::string> ValueIn(Position position, std::string record_bytes) {
  SKIFF_ASSIGN(const LogRecord record, DecodeLogRecord(position, record_bytes));
  // The value ends the record.
  record_bytes.erase(0, record_bytes.size() - record.version.value_bytes);
  return record_bytes;
}

}  // namespace

absl::Status Reader::CheckReadable(Revision at) const {
  if (at > state_.revision) return MakeError(Error::kFutureRevision);
  if (at < state_.compacted) return MakeError(Error::kCompacted);
  return absl::OkStatus();
}

absl::Status Reader::ForEachKey(const KeyRange& keys, Revision at, VersionVisitor visit,
                                Direction direction) {
  return ScanKeys(keys, visit, {.backwards = direction == Direction::kBackwards, .live_at = at});
}

absl::StatusOr<int64_t> Reader::CountKeys(const KeyRange& keys, Revision at) {
  int64_t count = 0;
  const auto count_one = [&](std::string_view, const Version&) {
    ++count;
    return ScanControl::kContinue;
  };
  const auto count_page = [&](int64_t rows) {
    count += rows;
    return Charge(1, 0);
  };
  SKIFF_TRY(ScanKeys(keys, count_one, {.live_at = at, .on_counted = count_page}));
  return count;
}

absl::Status Reader::ScanKeys(const KeyRange& keys, VersionVisitor visit,
                              const ScanOptions& options) {
  const auto visit_row = [&](std::string_view key, std::string_view newest) {
    return VisitAt(key, newest, *options.live_at, visit);
  };
  if (keys.is_single()) {
    std::string newest;
    SKIFF_ASSIGN(const bool found, tables_.Get(Table::kKeys, keys.key, newest, options.live_at));
    return found ? visit_row(keys.key, newest).status() : absl::OkStatus();
  }
  if (keys.is_empty()) return absl::OkStatus();
  return tables_.Scan(Table::kKeys, keys.key, keys.is_unbounded() ? std::string_view() : keys.end,
                      visit_row, options);
}

absl::StatusOr<ScanControl> Reader::VisitAt(std::string_view key, std::string_view newest_bytes,
                                            Revision at, VersionVisitor visit) {
  SKIFF_TRY(Charge(1, std::ssize(key)));
  SKIFF_ASSIGN(const Version newest, DecodeVersion(newest_bytes));
  if (newest.position.revision <= at) {
    return newest.is_deletion() ? ScanControl::kContinue : visit(key, newest);
  }

  // Only the first version to be replaced after `at` can have been live then.
  std::optional<Version> older;
  SKIFF_TRY(tables_.Scan(
      Table::kHistory, HistoryKey(key, {at + 1}), HistoryKey(key, newest.position.Next()),
      [&](std::string_view, std::string_view bytes) -> absl::StatusOr<ScanControl> {
        SKIFF_ASSIGN(older, DecodeVersion(bytes));
        return ScanControl::kStop;
      }));
  if (!older || older->position.revision > at) return ScanControl::kContinue;
  older->value.reset();
  return visit(key, *older);
}

absl::StatusOr<std::optional<Version>> Reader::Find(std::string_view key, Revision at) {
  std::optional<Version> found;
  SKIFF_TRY(ForEachKey(key, at, [&](std::string_view, const Version& version) {
    found.emplace(version).value.reset();
    return ScanControl::kStop;
  }));
  return found;
}

absl::StatusOr<std::optional<Version>> Reader::FindNewest(std::string_view key) {
  std::string bytes;
  SKIFF_ASSIGN(const bool found, tables_.Get(Table::kKeys, key, bytes));
  if (!found) return std::nullopt;
  SKIFF_ASSIGN(Version newest, DecodeVersion(bytes));
  newest.value.reset();
  return newest;
}

absl::StatusOr<std::string> Reader::ValueOf(const Version& version) {
  SKIFF_TRY(Charge(0, version.value_bytes));
  if (version.value) return std::string(*version.value);
  SKIFF_ASSIGN(std::string record, ReadLog(tables_, version.position));
  return ValueIn(version.position, std::move(record));
}

absl::Status Reader::LoadValues(std::span<const WantedValue> wanted) {
  for (const WantedValue& one : wanted) SKIFF_TRY(Charge(0, one.bytes));
  std::vector<Tables::Lookup> lookups;
  for (; !wanted.empty(); wanted = wanted.subspan(lookups.size())) {
    lookups.clear();
    for (const WantedValue& one : wanted.first(std::min(wanted.size(), kValuesPerRead))) {
      lookups.push_back({LogKey(one.position)});
    }
    SKIFF_TRY(tables_.MultiGet(Table::kLog, lookups));
    for (size_t i = 0; i < lookups.size(); ++i) {
      if (!lookups[i].found) return MissingFromLog(wanted[i].position);
      SKIFF_ASSIGN(*wanted[i].value, ValueIn(wanted[i].position, std::move(lookups[i].value)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<KeyValue> Reader::Load(std::string_view key, const Version& version) {
  KeyValue kv = ToKeyValue(key, version);
  SKIFF_ASSIGN(kv.value, ValueOf(version));
  return kv;
}

absl::Status Reader::ForEachChange(
    Position from, absl::FunctionRef<absl::StatusOr<ScanControl>(const LogRecord&)> visit) {
  return tables_.Scan(
      Table::kLog, LogKey(from), LogKey({state_.revision + 1}),
      [&](std::string_view key, std::string_view bytes) -> absl::StatusOr<ScanControl> {
        SKIFF_ASSIGN(const Position position, DecodeLogKey(key));
        SKIFF_ASSIGN(const LogRecord record, DecodeLogRecord(position, bytes));
        return visit(record);
      });
}

absl::StatusOr<std::optional<KeyValue>> Reader::Before(const LogRecord& change) {
  const Revision at = change.version.position.revision - 1;
  if (!change.replaced || at < state_.compacted || change.version.created > at) return std::nullopt;
  Position replaced = *change.replaced;
  if (replaced.revision > at) {  // The key changed twice in one revision.
    SKIFF_ASSIGN(const std::optional<Version> version, Find(change.key, at));
    if (!version) return std::nullopt;
    replaced = version->position;
  }
  SKIFF_ASSIGN(const std::string bytes, ReadLog(tables_, replaced));
  SKIFF_ASSIGN(const LogRecord record, DecodeLogRecord(replaced, bytes));
  return ToEvent(record).kv;
}

absl::StatusOr<std::optional<LeaseRecord>> Reader::FindLease(LeaseId id) {
  std::string bytes;
  SKIFF_ASSIGN(const bool found, tables_.Get(Table::kLeases, LeaseKey(id), bytes));
  if (!found) return std::nullopt;
  return DecodeLeaseRecord(bytes);
}

absl::StatusOr<std::vector<LeaseRecord>> Reader::Leases() {
  std::vector<LeaseRecord> leases;
  SKIFF_TRY(
      ScanPrefix(Table::kLeases, kLeasePrefix,
                 [&](std::string_view, std::string_view bytes) -> absl::StatusOr<ScanControl> {
                   SKIFF_ASSIGN(leases.emplace_back(), DecodeLeaseRecord(bytes));
                   return ScanControl::kContinue;
                 }));
  return leases;
}

absl::StatusOr<std::vector<std::string>> Reader::KeysOf(LeaseId id, std::string_view from,
                                                        size_t limit) {
  const KeyRange all = KeyRange::Prefix(AttachmentKey(id, ""));
  std::vector<std::string> keys;
  const auto collect = [&](std::string_view row, std::string_view) -> absl::StatusOr<ScanControl> {
    SKIFF_TRY(Charge(1, std::ssize(row)));
    keys.emplace_back(row.substr(all.key.size()));
    return keys.size() < limit ? ScanControl::kContinue : ScanControl::kStop;
  };
  SKIFF_TRY(tables_.Scan(Table::kLeases, AttachmentKey(id, from), all.end, collect,
                         {.live_at = revision()}));
  return keys;
}

absl::StatusOr<std::optional<std::string>> Reader::FirstKeyOf(LeaseId id, std::string_view from) {
  SKIFF_ASSIGN(std::vector<std::string> keys, KeysOf(id, from, 1));
  if (keys.empty()) return std::nullopt;
  return std::move(keys.front());
}

absl::StatusOr<std::optional<std::string>> Reader::FindRecord(std::string_view name) {
  std::string bytes;
  SKIFF_ASSIGN(const bool found, tables_.Get(Table::kMeta, name, bytes));
  if (!found) return std::nullopt;
  return bytes;
}

absl::Status Reader::ForEachRecord(std::string_view prefix, Tables::Visitor visit) {
  return ScanPrefix(Table::kMeta, prefix, visit);
}

absl::Status Reader::ScanPrefix(Table table, std::string_view prefix, Tables::Visitor visit) {
  const KeyRange range = KeyRange::Prefix(std::string(prefix));
  return tables_.Scan(table, prefix, range.is_unbounded() ? std::string_view() : range.end, visit);
}

absl::Status Reader::Charge(int64_t keys, int64_t bytes) {
  if (tally_bytes_ != nullptr) *tally_bytes_ += bytes;
  limit_.keys -= keys;
  limit_.bytes -= bytes;
  if (limit_.keys >= 0 && limit_.bytes >= 0) return absl::OkStatus();
  return absl::AbortedError("the read exceeded its limit");
}

}  // namespace skiff
