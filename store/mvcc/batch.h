#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <skiff/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/mvcc/format.h"
#include "store/mvcc/reader.h"
#include "store/tables/indexed_batch.h"

namespace skiff {

// An event on its way to watchers.
struct Change {
  Event event;
  std::optional<Position> replaced;
};

// The writes of several requests, which Store::Commit() makes durable together. Each request sees
// those before it, and nobody else sees any until the commit. Only one thread may use it.
class Batch {
 public:
  Batch(std::unique_ptr<Tables> base, const StoreState& state)
      : writes_(std::make_unique<IndexedBatch>(std::move(base))), state_(state) {}

  // Runs one request. Its changes to keys share a revision. If it fails, it leaves nothing behind.
  absl::Status Apply(absl::FunctionRef<absl::Status()> request);

  Reader reader() {
    Reader reader(*writes_, state_);
    reader.TallyInto(read_bytes_);
    return reader;
  }
  const StoreState& state() const { return state_; }
  Revision revision() const { return state_.revision; }
  // The bytes written, plus the bytes read, since replies may still hold those.
  int64_t size_bytes() const { return writes_->size_bytes() + read_bytes_; }

  // `replaced` is the key's live version, which the caller has had to look up anyway.
  void Put(std::string key, std::string value, LeaseId lease,
           const std::optional<Version>& replaced);
  void Delete(std::string key, const Version& replaced);

  // Adds a change exactly as another store made it, to fill a new store. `version` must include its
  // value, and be newer than the key's other changes.
  absl::Status Import(std::string_view key, const Version& version);
  // Raises the store's revision to `revision`, if it is lower.
  void Advance(Revision revision);

  // Fails with kLeaseExists if the id is taken.
  absl::Status GrantLease(const LeaseRecord& lease);
  // Rewrites the record of a lease that exists.
  void UpdateLease(const LeaseRecord& lease);
  // Deletes the lease and its keys, in key order. Fails with kLeaseNotFound if there is none.
  absl::Status RevokeLease(LeaseId id);
  // Whether this batch has granted the lease.
  bool Granted(LeaseId id) const { return granted_.contains(id.value); }

  // Refuses reads below `compact_revision` from now on. CompactPhysically() then removes the
  // history that they would have needed. Fails with kCompacted unless it is above the present
  // compact revision, and with kFutureRevision if it is above the newest revision.
  absl::Status Compact(Revision compact_revision);
  // Takes one bounded step of physical compaction. Returns true if nothing is left to remove.
  absl::StatusOr<bool> CompactPhysically();

  void PutRecord(std::string_view name, std::string_view value);
  void DeleteRecord(std::string_view name);

 private:
  friend class Store;

  Position NextPosition();
  // Writes one change to every table that it concerns.
  void Record(std::string key, std::string value, Version version,
              const std::optional<Version>& replaced);
  void SaveState();

  std::unique_ptr<IndexedBatch> writes_;
  StoreState state_;
  std::vector<Change> changes_;
  int64_t read_bytes_ = 0;
  size_t request_start_ = 0;  // The running request's first entry in changes_.
  absl::flat_hash_set<int64_t> granted_;
};

}  // namespace skiff
