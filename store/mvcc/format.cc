#include "store/mvcc/format.h"

#include "store/base/coding.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr size_t kRoomForNumbers = 48;

// Starts a log record that has a time. One without starts with its key's size, which is never zero.
constexpr char kTimeMark = 0;

void PutTime(std::string& out, Timestamp time) { PutVarint(out, time.time_since_epoch().count()); }
Timestamp GetTime(Decoder& in) { return Timestamp(std::chrono::milliseconds(in.Varint())); }

void PutPosition(std::string& out, Position position) {
  PutVarint(out, position.revision.value);
  PutVarint(out, position.sub_revision);
}

Position GetPosition(Decoder& in) { return {Revision(in.Varint()), in.Varint()}; }

void PutOrderedPosition(std::string& out, Position position) {
  PutFixed64(out, position.revision.value);
  PutFixed64(out, position.sub_revision);
}

// The fields that the log and the two indexes have in common.
void PutMetadata(std::string& out, const Version& version) {
  PutVarint(out, version.created.value);
  PutVarint(out, version.version);
  PutVarint(out, version.lease.value);
}

Version GetMetadata(Decoder& in, Position position) {
  return {position, Revision(in.Varint()), in.Varint(), LeaseId(in.Varint())};
}

}  // namespace

std::string LogKey(Position position) {
  std::string out;
  out.reserve(16);
  PutOrderedPosition(out, position);
  return out;
}

absl::StatusOr<Position> DecodeLogKey(std::string_view bytes) {
  Decoder in(bytes);
  const Position position{Revision(in.Fixed64()), in.Fixed64()};
  SKIFF_TRY(in.Finish("log position"));
  return position;
}

std::string HistoryPrefix(std::string_view key) {
  std::string out;
  out.reserve(key.size() + kRoomForNumbers);
  PutSized(out, key);
  return out;
}

std::string HistoryKey(std::string_view key, Position replaced_at) {
  std::string out = HistoryPrefix(key);
  PutOrderedPosition(out, replaced_at);
  return out;
}

absl::StatusOr<HistoryName> DecodeHistoryKey(std::string_view history_key) {
  Decoder in(history_key);
  const std::string_view key = in.Sized();
  SKIFF_ASSIGN(const Position at, DecodeLogKey(in.Rest()));
  return HistoryName{key, at};
}

std::string LeaseKey(LeaseId id) {
  std::string out(kLeasePrefix);
  PutFixed64(out, id.value);
  return out;
}

std::string AttachmentKey(LeaseId id, std::string_view key) {
  std::string out(kAttachmentPrefix);
  PutFixed64(out, id.value);
  return out.append(key);
}

std::string Encode(const Version& version) {
  const std::string_view value = version.value.value_or("");
  std::string out;
  PutPosition(out, version.position);
  PutMetadata(out, version);
  PutVarint(out, version.value_bytes);
  out.append(value);
  return out;
}

absl::StatusOr<Version> DecodeVersion(std::string_view bytes) {
  Decoder in(bytes);
  Version version = GetMetadata(in, GetPosition(in));
  version.value_bytes = in.Varint();
  if (!in.empty() || version.value_bytes == 0) version.value = in.Bytes(version.value_bytes);
  SKIFF_TRY(in.Finish("key version"));
  return version;
}

std::string Encode(const LogRecord& record) {
  const std::string_view value = record.version.value.value_or("");
  std::string out;
  out.reserve(kRoomForNumbers + record.key.size() + value.size());
  if (record.time) {
    out += kTimeMark;
    PutTime(out, *record.time);
  }
  PutSized(out, record.key);
  PutMetadata(out, record.version);
  PutPosition(out, record.replaced.value_or(Position()));
  PutVarint(out, record.replaced_value_bytes);
  out.append(value);
  return out;
}

absl::StatusOr<LogRecord> DecodeLogRecord(Position position, std::string_view bytes) {
  Decoder in(bytes);
  std::optional<Timestamp> time;
  if (bytes.starts_with(kTimeMark)) {
    in.Bytes(1);
    time = GetTime(in);
  }
  LogRecord record{.key = in.Sized(), .version = GetMetadata(in, position), .time = time};
  if (!time && record.key.empty()) in.Fail();  // Written again, its size would pass for the mark.
  if (const Position replaced = GetPosition(in); replaced != Position()) record.replaced = replaced;
  record.replaced_value_bytes = in.Varint();
  const std::string_view value = in.Rest();
  record.version.value = value;
  record.version.value_bytes = std::ssize(value);
  SKIFF_TRY(in.Finish("log record"));
  return record;
}

std::string Encode(const LeaseRecord& record) {
  std::string out;
  PutVarint(out, record.id.value);
  PutVarint(out, record.ttl.count());
  if (record.deadline) PutVarint(out, record.deadline->count());
  return out;
}

absl::StatusOr<LeaseRecord> DecodeLeaseRecord(std::string_view bytes) {
  Decoder in(bytes);
  LeaseRecord record{LeaseId(in.Varint()), std::chrono::seconds(in.Varint())};
  if (!in.empty()) record.deadline = std::chrono::milliseconds(in.Varint());
  SKIFF_TRY(in.Finish("lease"));
  return record;
}

std::string Encode(const StoreState& state) {
  std::string out;
  PutVarint(out, state.revision.value);
  PutVarint(out, state.compacted.value);
  PutPosition(out, state.replaced_removed_to);
  PutPosition(out, state.deletions_removed_to);
  PutVarint(out, state.live_keys);
  PutVarint(out, state.log_bytes);
  if (state.commit == 0) return out;
  PutFixed64(out, state.timeline);
  PutVarint(out, state.commit);
  PutTime(out, state.time);
  return out;
}

absl::StatusOr<StoreState> DecodeStoreState(std::string_view bytes) {
  Decoder in(bytes);
  StoreState state{Revision(in.Varint()), Revision(in.Varint()), GetPosition(in),
                   GetPosition(in),       in.Varint(),           in.Varint()};
  if (!in.empty()) {
    state.timeline = in.Fixed64();
    state.commit = in.Varint();
    state.time = GetTime(in);
  }
  SKIFF_TRY(in.Finish("store state"));
  return state;
}

KeyValue ToKeyValue(std::string_view key, const Version& version) {
  return {.key = std::string(key),
          .create_revision = version.created,
          .mod_revision = version.position.revision,
          .version = version.version,
          .lease = version.lease};
}

}  // namespace skiff
