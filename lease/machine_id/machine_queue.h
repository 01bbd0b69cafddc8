#pragma once

#include <absl/status/statusor.h>
#include <skiff/kv.h>

#include <cstdint>
#include <optional>
#include <string>

namespace skiff {

// Machine ids in order of a time, one key each, so that the oldest is one short scan away.
//
// Entries leave at the front, and a scan steps over deleted keys until they are compacted. So two
// more keys say where to begin:
//
//   start  No entry lies before it.
//   limit  How far the next reader may move `start`. It only rises.
//
// A reader that finds nothing before some position moves `start` there, but not past the `limit` it
// read, and raises `limit` for the next reader. It does so only if `start` has not been written
// meanwhile. Whoever adds an entry before `limit` writes `start` in the same transaction, lowering
// it if need be. So a slow writer, or one with a slow clock, is never skipped, writers at the back
// never conflict, and each deleted key is stepped over about twice.
class MachineQueue {
 public:
  struct Entry {
    Timestamp time{};
    int32_t machine_id = 0;
  };

  MachineQueue(const std::string& prefix, const std::string& name);

  std::string Key(Entry entry) const;
  // Appends the operations that add an entry. To remove one, delete its key.
  void Add(Entry entry, TxnRequest& txn) const;

  // The oldest entry, unless it is later than `cutoff`.
  absl::StatusOr<std::optional<Entry>> Oldest(Kv& kv, std::optional<Timestamp> cutoff) const;

 private:
  struct Cursor;

  absl::StatusOr<Cursor> ReadCursor(Kv& kv) const;
  absl::Status Advance(Kv& kv, const Cursor& cursor, const std::string& empty_before) const;

  std::string entry_prefix_;
  std::string start_key_;
  std::string limit_key_;
};

}  // namespace skiff
