#include "store/mvcc/batch.h"

#include <skiff/error.h>

#include <utility>

#include "store/base/status_macros.h"
#include "store/mvcc/compaction.h"

namespace skiff {
namespace {

// A value up to this size is copied into `keys`, so that reading it takes one look-up rather than
// two. Larger ones would be costly to write twice, and would slow down counting.
constexpr int64_t kMaxCopiedValueBytes = 512;

}  // namespace

absl::Status Batch::Apply(absl::FunctionRef<absl::Status()> request) {
  const StoreState before = state_;
  request_start_ = changes_.size();
  writes_->Mark();
  absl::Status status = request();
  if (!status.ok()) {
    writes_->Rollback();
    changes_.resize(request_start_);
    state_ = before;
  }
  return status;
}

Position Batch::NextPosition() {
  const auto sub_revision = static_cast<int64_t>(changes_.size() - request_start_);
  if (sub_revision == 0) state_.revision = state_.revision + 1;
  return {state_.revision, sub_revision};
}

void Batch::Put(std::string key, std::string value, LeaseId lease,
                const std::optional<Version>& replaced) {
  const Position position = NextPosition();
  const Version version{.position = position,
                        .created = replaced ? replaced->created : position.revision,
                        .version = replaced ? replaced->version + 1 : 1,
                        .lease = lease,
                        .value_bytes = std::ssize(value)};
  if (!replaced) ++state_.live_keys;
  Record(std::move(key), std::move(value), version, replaced);
}

void Batch::Delete(std::string key, const Version& replaced) {
  --state_.live_keys;
  Record(std::move(key), "", {.position = NextPosition()}, replaced);
}

absl::Status Batch::Import(std::string_view key, const Version& version) {
  SKIFF_ASSIGN(std::optional<Version> replaced, reader().FindNewest(key));
  if (replaced && replaced->is_deletion()) replaced.reset();
  state_.live_keys += (version.is_deletion() ? 0 : 1) - (replaced ? 1 : 0);
  state_.revision = std::max(state_.revision, version.position.revision);
  Record(std::string(key), std::string(*version.value), version, replaced);
  return absl::OkStatus();
}

void Batch::Advance(Revision revision) {
  state_.revision = std::max(state_.revision, revision);
  SaveState();
}

void Batch::Record(std::string key, std::string value, Version version,
                   const std::optional<Version>& replaced) {
  version.value.reset();
  LogRecord record{key, version};
  record.version.value = value;
  LeaseId old_lease;
  if (replaced) {
    Version old = *replaced;
    old.value.reset();
    writes_->Put(Table::kHistory, HistoryKey(key, version.position), Encode(old));
    record.replaced = old.position;
    record.replaced_value_bytes = old.value_bytes;
    old_lease = old.lease;
  }
  writes_->Put(Table::kLog, LogKey(version.position), Encode(record));
  writes_->Put(Table::kKeys, key,
               Encode(version.value_bytes <= kMaxCopiedValueBytes ? record.version : version));
  if (old_lease != version.lease) {
    if (old_lease) writes_->Delete(Table::kLeases, AttachmentKey(old_lease, key));
    if (version.lease) writes_->Put(Table::kLeases, AttachmentKey(version.lease, key), "");
  }
  state_.log_bytes += LogBytes(key, version.value_bytes);

  Event event{version.is_deletion() ? Event::Type::kDelete : Event::Type::kPut,
              ToKeyValue("", version)};
  event.kv.key = std::move(key);
  event.kv.value = std::move(value);
  changes_.push_back({std::move(event), record.replaced});
}

absl::Status Batch::GrantLease(const LeaseRecord& lease) {
  SKIFF_ASSIGN(const auto existing, reader().FindLease(lease.id));
  if (existing) return MakeError(Error::kLeaseExists);
  UpdateLease(lease);
  granted_.insert(lease.id.value);
  return absl::OkStatus();
}

void Batch::UpdateLease(const LeaseRecord& lease) {
  writes_->Put(Table::kLeases, LeaseKey(lease.id), Encode(lease));
}

absl::Status Batch::RevokeLease(LeaseId id) {
  SKIFF_ASSIGN(const auto existing, reader().FindLease(id));
  if (!existing) return MakeError(Error::kLeaseNotFound);
  SKIFF_ASSIGN(std::vector<std::string> keys, reader().KeysOf(id));
  for (std::string& key : keys) {
    SKIFF_ASSIGN(const std::optional<Version> version, reader().Find(key, revision()));
    if (!version) return absl::DataLossError("corruption: a lease holds a key that does not exist");
    Delete(std::move(key), *version);
  }
  writes_->Delete(Table::kLeases, LeaseKey(id));
  return absl::OkStatus();
}

absl::Status Batch::Compact(Revision compact_revision) {
  if (compact_revision <= state_.compacted) return MakeError(Error::kCompacted);
  if (compact_revision > state_.revision) return MakeError(Error::kFutureRevision);
  state_.compacted = compact_revision;
  SaveState();
  return absl::OkStatus();
}

absl::StatusOr<bool> Batch::CompactPhysically() {
  SKIFF_TRY(PhysicalCompactionStep(*writes_, state_));
  SaveState();
  return IsPhysicallyCompacted(state_);
}

void Batch::PutRecord(std::string_view name, std::string_view value) {
  writes_->Put(Table::kMeta, name, value);
}

void Batch::DeleteRecord(std::string_view name) { writes_->Delete(Table::kMeta, name); }

void Batch::SaveState() { PutRecord(kStateKey, Encode(state_)); }

}  // namespace skiff
