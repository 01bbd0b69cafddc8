// The store's records and their bytes. docs/storage-format.md describes both.
//
// Put a=1 at revision 2, put a=2 at 3, and delete a at 4. The tables then hold:
//
//   log      2.0 -> put a=1           3.0 -> put a=2, replacing 2.0     4.0 -> delete a,
//   replacing 3.0 keys     a -> deleted at 4.0 history  a until 3.0 -> the version written at 2.0
//   a until 4.0 -> the one written at 3.0
//
// `keys` answers for the present in one look-up, however long a key's history is. To read a at
// revision 3, seek the first history entry that ended after 3. A watch replays `log`.
#pragma once

#include <absl/status/statusor.h>
#include <skiff/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace skiff {

// A change's place in the log.
struct Position {
  Revision revision{};
  int64_t index = 0;  // Among the changes of its revision.

  Position Next() const { return {revision, index + 1}; }
  friend auto operator<=>(const Position&, const Position&) = default;
};

// One version of a key, as `keys` and `history` hold it.
struct Version {
  Position position{};
  Revision created{};
  int64_t version = 0;  // Zero marks a deletion.
  LeaseId lease{};
  int64_t value_bytes = 0;
  // A copy of the value, if it is small. It points into the bytes that were decoded.
  std::optional<std::string_view> value{};

  bool is_deletion() const { return version == 0; }
};

// One change, as `log` holds it. The views point into the bytes that were decoded.
struct LogRecord {
  std::string_view key{};
  Version version{};  // Always with its value.
  // The live version that this one replaced, if any.
  std::optional<Position> replaced{};
  int64_t replaced_value_bytes = 0;
};

struct LeaseRecord {
  LeaseId id{};
  std::chrono::seconds ttl{};
  // When the lease ends, on its owner's time line. Without one, a restart gives it its whole TTL.
  std::optional<std::chrono::milliseconds> deadline{};
};

// Written with every batch.
struct StoreState {
  Revision revision{1};
  Revision compacted{-1};  // Reads below this are refused.
  // The sweeper's progress through the log: it has removed what the changes before `swept`
  // replaced, and the deletions before `trimmed`.
  Position compacted_to{};
  Position deletions_removed_to{};
  int64_t live_keys = 0;
  int64_t log_bytes = 0;  // The sum of LogBytes() over the log, less swept deletions.
};

// What a change is deemed to occupy until it is swept.
inline int64_t LogBytes(std::string_view key, int64_t value_bytes) {
  return 64 + std::ssize(key) + value_bytes;
}

inline constexpr std::string_view kStateKey = "state";
inline constexpr std::string_view kLeasePrefix = "l";

std::string LogKey(Position position);
absl::StatusOr<Position> DecodeLogKey(std::string_view bytes);

// Entries for one key share HistoryPrefix(key), and sort by when they were replaced.
std::string HistoryPrefix(std::string_view key);
std::string HistoryKey(std::string_view key, Position replaced_at);

std::string LeaseKey(LeaseId id);
// With an empty `key`, the prefix of all the lease's attachments.
std::string AttachmentKey(LeaseId id, std::string_view key);

std::string Encode(const Version& version);
std::string Encode(const LogRecord& record);
std::string Encode(const LeaseRecord& record);
std::string Encode(const StoreState& state);

absl::StatusOr<Version> DecodeVersion(std::string_view bytes);
absl::StatusOr<LogRecord> DecodeLogRecord(Position position, std::string_view bytes);
absl::StatusOr<LeaseRecord> DecodeLeaseRecord(std::string_view bytes);
absl::StatusOr<StoreState> DecodeStoreState(std::string_view bytes);

// The version as a client sees it, less its value.
KeyValue ToKeyValue(std::string_view key, const Version& version);
Event ToEvent(const LogRecord& record);

}  // namespace skiff
