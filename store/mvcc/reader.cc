#include "store/mvcc/reader.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include "store/base/status_macros.h"

namespace skiff {

absl::Status Reader::CheckReadable(Revision at) const {
  if (at > state_.revision) return MakeError(Error::kFutureRevision);
  if (at < state_.compacted) return MakeError(Error::kCompacted);
  return absl::OkStatus();
}

absl::Status Reader::ForEachKey(const KeyRange& keys, Revision at, VersionVisitor visit) {
  if (keys.is_single()) {
    std::string newest;
    SKIFF_ASSIGN(const bool found, tables_.Get(Table::kKeys, keys.key, newest));
    return found ? VisitAt(keys.key, newest, at, visit).status() : absl::OkStatus();
  }
  if (keys.is_empty()) return absl::OkStatus();
  return tables_.Scan(Table::kKeys, keys.key, keys.is_unbounded() ? std::string_view() : keys.end,
                      [&](std::string_view key, std::string_view newest) {
                        return VisitAt(key, newest, at, visit);
                      });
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
  std::string buffer;
  SKIFF_ASSIGN(const LogRecord record, ReadLog(version.position, buffer));
  buffer.erase(0, buffer.size() - record.version.value_bytes);  // The value ends the record.
  return buffer;
}

absl::StatusOr<KeyValue> Reader::Load(std::string_view key, const Version& version) {
  KeyValue kv = ToKeyValue(key, version);
  SKIFF_ASSIGN(kv.value, ValueOf(version));
  return kv;
}

absl::StatusOr<LogRecord> Reader::ReadLog(Position position, std::string& buffer) {
  SKIFF_ASSIGN(const bool found, tables_.Get(Table::kLog, LogKey(position), buffer));
  if (!found) {
    return absl::DataLossError(absl::StrCat("corruption: the log lacks change ",
                                            position.sub_revision, " of revision ",
                                            position.revision.value));
  }
  return DecodeLogRecord(position, buffer);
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

absl::StatusOr<std::optional<KeyValue>> Reader::Before(const Event& event,
                                                       std::optional<Position> replaced) {
  const Revision at = event.kv.mod_revision - 1;
  if (!replaced || at < state_.compacted || event.kv.create_revision > at) return std::nullopt;
  if (replaced->revision > at) {  // The key changed twice in one revision.
    SKIFF_ASSIGN(const std::optional<Version> version, Find(event.kv.key, at));
    if (!version) return std::nullopt;
    replaced = version->position;
  }
  std::string buffer;
  SKIFF_ASSIGN(const LogRecord record, ReadLog(*replaced, buffer));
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

absl::StatusOr<std::vector<std::string>> Reader::KeysOf(LeaseId id) {
  const std::string prefix = AttachmentKey(id, "");
  std::vector<std::string> keys;
  SKIFF_TRY(
      ScanPrefix(Table::kLeases, prefix,
                 [&](std::string_view entry, std::string_view) -> absl::StatusOr<ScanControl> {
                   SKIFF_TRY(Charge(1, std::ssize(entry)));
                   keys.emplace_back(entry.substr(prefix.size()));
                   return ScanControl::kContinue;
                 }));
  return keys;
}

absl::StatusOr<std::optional<std::string>> Reader::FirstKeyOf(LeaseId id, std::string_view from) {
  const KeyRange all = KeyRange::Prefix(AttachmentKey(id, ""));
  std::optional<std::string> first;
  SKIFF_TRY(tables_.Scan(Table::kLeases, AttachmentKey(id, from), all.end,
                         [&](std::string_view entry, std::string_view) {
                           first = entry.substr(all.key.size());
                           return ScanControl::kStop;
                         }));
  SKIFF_TRY(Charge(1, 0));
  return first;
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
