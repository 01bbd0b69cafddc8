#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "raftless/backup/bolt_reader.h"
#include "raftless/backup/restore.h"
#include "store/base/unique_fd.h"

namespace skiff {

// A snapshot from Skiff or from etcd 3.4 and later, or the database of a stopped etcd. Errors name
// the file, and say whether it is foreign, truncated or altered.
class SnapshotFile {
 public:
  // Receives the name of the present stage, and how far along that is, from 0 to 1.
  using Progress = std::function<void(const char* stage, double share)>;

  struct Summary {
    uint32_t hash = 0;  // The same as etcdutl gives.
    Revision revision{1};
    int64_t keys = 0;
    int64_t leases = 0;
    int64_t size_bytes = 0;
  };

  // Checks the digest, if there is one.
  static absl::StatusOr<std::unique_ptr<SnapshotFile>> Open(const std::filesystem::path& path,
                                                            Progress progress = {});

  // False for the database of a stopped etcd.
  bool has_digest() const { return has_digest_; }

  // Call only one of these, once. Summarise() needs about twenty bytes of memory for each key.
  absl::StatusOr<Summary> Summarise();
  // `directory` must be empty, or not exist.
  absl::StatusOr<StoreState> Restore(const std::filesystem::path& directory,
                                     const RestoreOptions& options);

 private:
  SnapshotFile(std::filesystem::path path, Progress progress)
      : path_(std::move(path)), progress_(std::move(progress)) {}

  absl::Status Load();
  absl::Status CheckDigest(int64_t covered_bytes) const;
  absl::Status ForEach(const char* stage, bolt::Reader::Visitor visit);
  absl::Status WithFileName(const absl::Status& status) const;

  const std::filesystem::path path_;
  const Progress progress_;
  UniqueFd file_;
  bool has_digest_ = false;
  std::optional<bolt::Reader> reader_;
};

}  // namespace skiff
