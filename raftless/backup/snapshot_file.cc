#include "raftless/backup/snapshot_file.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "raftless/backup/etcd_schema.h"
#include "raftless/backup/sha256.h"
#include "raftless/requests/cluster_requests.h"
#include "store/base/crc32c.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

// Puts the records of a snapshot in a new store.
class Restorer {
 public:
  absl::Status Take(Batch& batch, std::string_view bucket, std::string_view key,
                    std::string_view value) {
    if (bucket == schema::kKeysBucket) return TakeChange(batch, key, value);
    if (bucket == schema::kMetaBucket) return TakeMeta(batch, key, value);
    if (bucket == schema::kLeasesBucket) {
      SKIFF_ASSIGN(const LeaseRecord lease, schema::DecodeLease(value));
      batch.UpdateLease(lease);
    } else if (bucket == schema::kUsersBucket) {
      SKIFF_ASSIGN(const User user, schema::DecodeUser(value));
      Save(batch, user);
    } else if (bucket == schema::kRolesBucket) {
      SKIFF_ASSIGN(const Role role, schema::DecodeRole(value));
      Save(batch, role);
    } else if (bucket == schema::kAuthBucket) {
      if (key == schema::kAuthEnabled) auth_.enabled = value != std::string_view("\0", 1);
      if (key == schema::kAuthRevision) {
        SKIFF_ASSIGN(auth_.revision, schema::DecodeNumber(value));
      }
      Save(batch, auth_);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status TakeChange(Batch& batch, std::string_view key, std::string_view value) {
    SKIFF_ASSIGN(const LogRecord record, schema::DecodeChange(key, value));
    const Position position = record.version.position;
    if (std::exchange(last_, position) == position) {
      return absl::DataLossError("it is damaged: two changes have one place in history");
    }
    if (!record.key.empty()) return batch.Import(record.key, record.version);
    batch.Advance(position.revision);
    return absl::OkStatus();
  }

  static absl::Status TakeMeta(Batch& batch, std::string_view key, std::string_view value) {
    if (key == schema::kTerm) {
      SKIFF_ASSIGN(const int64_t term, schema::DecodeNumber(value));
      ClusterRequests::SaveLeastTerm(batch, term);
    } else if (key == schema::kFinishedCompactRevision ||
               key == schema::kScheduledCompactRevision) {
      SKIFF_ASSIGN(const Position compacted, schema::DecodePosition(value));
      batch.Advance(compacted.revision);
      if (compacted.revision > batch.state().compacted) return batch.Compact(compacted.revision);
    }
    return absl::OkStatus();
  }

  AuthState auth_;
  std::optional<Position> last_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SnapshotFile>> SnapshotFile::Open(const std::filesystem::path& path,
                                                                 Progress progress) {
  if (!progress) progress = [](const char*, double) {};
  std::unique_ptr<SnapshotFile> file(new SnapshotFile(path, std::move(progress)));
  SKIFF_TRY(file->WithFileName(file->Load()));
  return file;
}

absl::Status SnapshotFile::Load() {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  file_ = UniqueFd(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (!file_.is_open() || fstat(file_.fd(), &info) != 0)
    return absl::NotFoundError(std::generic_category().message(errno));
  if (S_ISDIR(info.st_mode))
    return absl::InvalidArgumentError("it is a directory; in etcd's, the file is member/snap/db");
  if (!S_ISREG(info.st_mode)) return absl::InvalidArgumentError("it is not an ordinary file");
  if (info.st_size == 0) return absl::InvalidArgumentError("it is empty");

  SKIFF_ASSIGN(reader_, bolt::Reader::Open(file_.fd(), info.st_size));
  // A database is a whole number of sectors.
  const int64_t tail_bytes = info.st_size % 512;
  has_digest_ = tail_bytes == Sha256::kBytes;
  if (has_digest_) return CheckDigest(info.st_size - tail_bytes);
  if (tail_bytes != 0) return absl::DataLossError("it is truncated, or has had bytes added");
  if (flock(file_.fd(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::FailedPreconditionError("etcd is using it; stop etcd, or save a snapshot");
  }
  return absl::OkStatus();
}

absl::Status SnapshotFile::CheckDigest(int64_t covered_bytes) const {
  constexpr int64_t kPieceBytes = 1 << 20;
  Sha256 digest;
  for (int64_t at = 0; at < covered_bytes; at += kPieceBytes) {
    progress_("checking", static_cast<double>(at) / static_cast<double>(covered_bytes));
    SKIFF_ASSIGN(const std::string piece,
                 bolt::ReadAt(file_.fd(), at, std::min(kPieceBytes, covered_bytes - at)));
    digest.Add(piece);
  }
  SKIFF_ASSIGN(const std::string stored, bolt::ReadAt(file_.fd(), covered_bytes, Sha256::kBytes));
  if (stored == digest.Finish()) return absl::OkStatus();
  return absl::DataLossError("it has been altered: its SHA-256 digest does not match");
}

absl::Status SnapshotFile::ForEach(const char* stage, bolt::Reader::Visitor visit) {
  int required_buckets = 0;
  SKIFF_TRY(
      reader_->ForEach([&](std::string_view bucket, std::string_view key, std::string_view value) {
        if (key.empty() && (bucket == schema::kKeysBucket || bucket == schema::kMetaBucket))
          ++required_buckets;
        progress_(stage, static_cast<double>(reader_->bytes_read()) /
                             static_cast<double>(reader_->size_bytes()));
        return visit(bucket, key, value);
      }));
  return required_buckets == 2 ? absl::OkStatus()
                               : absl::InvalidArgumentError("it is a database, but not etcd's");
}

absl::StatusOr<SnapshotFile::Summary> SnapshotFile::Summarise() {
  Summary summary{.size_bytes = reader_->size_bytes()};
  Crc32c hash;
  absl::flat_hash_set<size_t> live;
  SKIFF_TRY(WithFileName(ForEach(
      "reading", [&](std::string_view bucket, std::string_view key, std::string_view value) {
        hash.Add(key.empty() ? bucket : key).Add(value);
        if (key.empty()) return absl::OkStatus();
        if (bucket == schema::kLeasesBucket) ++summary.leases;
        if (bucket == schema::kMetaBucket && key == schema::kScheduledCompactRevision) {
          SKIFF_ASSIGN(const Position compacted, schema::DecodePosition(value));
          summary.revision = std::max(summary.revision, compacted.revision);
        }
        if (bucket != schema::kKeysBucket) return absl::OkStatus();
        SKIFF_ASSIGN(const LogRecord record, schema::DecodeChange(key, value));
        summary.revision = record.version.position.revision;
        const size_t key_hash = std::hash<std::string_view>()(record.key);
        record.version.is_deletion() ? void(live.erase(key_hash)) : void(live.insert(key_hash));
        return absl::OkStatus();
      })));
  summary.hash = hash.Finish();
  summary.keys = std::ssize(live);
  return summary;
}

absl::StatusOr<StoreState> SnapshotFile::Restore(const std::filesystem::path& directory,
                                                 const RestoreOptions& options) {
  SKIFF_ASSIGN(const std::unique_ptr<Import> import, Import::Start(directory));
  Restorer restorer;
  SKIFF_TRY(WithFileName(ForEach("restoring", [&](std::string_view bucket, std::string_view key,
                                                  std::string_view value) {
    if (key.empty()) return absl::OkStatus();
    return import->Apply([&](Batch& batch) { return restorer.Take(batch, bucket, key, value); });
  })));
  return FinishRestore(*import, options);
}

absl::Status SnapshotFile::WithFileName(const absl::Status& status) const {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(path_.string(), ": ", status.message())};
}

}  // namespace skiff
