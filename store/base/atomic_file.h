#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string_view>

namespace skiff {

// Writes a file that only its owner can read, and that replaces any other of its name only once it
// is whole and synced. Until then it has a name of its own, and destroying this removes it.
class WholeFile {
 public:
  static absl::StatusOr<std::unique_ptr<WholeFile>> Create(const std::filesystem::path& path);
  ~WholeFile();

  const std::string& draft_path() const { return draft_; }
  absl::Status Append(std::string_view bytes);
  absl::Status Commit();

 private:
  explicit WholeFile(const std::filesystem::path& path)
      : path_(path), draft_(path.string() + ".part") {}

  absl::Status Failure() const;

  const std::filesystem::path path_;
  const std::string draft_;
  int fd_ = -1;
  bool owns_draft_ = false;
};

}  // namespace skiff
