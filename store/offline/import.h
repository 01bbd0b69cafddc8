#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "store/mvcc/batch.h"
#include "store/store.h"

namespace skiff {

// Fills a new store with changes that were made elsewhere. The store is built aside, and appears
// only when it is whole. If the import fails, what it made is removed, and if it is killed, the
// next one does that. It serves one thread.
class Import {
 public:
  // `directory` must be empty, or not exist.
  static absl::StatusOr<std::unique_ptr<Import>> Start(const std::filesystem::path& directory);
  ~Import();

  // Runs `step`, which may read and write the new store. Memory is bounded if each step's is.
  absl::Status Apply(absl::FunctionRef<absl::Status(Batch&)> step);

  // For the caller's own files. It does not exist yet, and goes with the import.
  std::filesystem::path scratch_path() const { return staging_directory() / "scratch"; }

  absl::Status Finish();

 private:
  explicit Import(std::filesystem::path directory) : directory_(std::move(directory)) {}

  // Inside the directory, which may be a mount point. While it exists, no node starts there.
  std::filesystem::path staging_directory() const;
  absl::Status Prepare();
  absl::Status MoveIntoPlace();

  const std::filesystem::path directory_;
  bool made_directory_ = false;
  std::unique_ptr<DataDirectory> target_;
  std::unique_ptr<Store> store_;
  std::optional<Batch> batch_;
};

}  // namespace skiff
