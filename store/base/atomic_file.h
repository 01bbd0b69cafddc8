#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string_view>

namespace skiff {

// Writes a file that only its owner can read, and that replaces any other of its name only once it
// is whole and synced. Until then it has a name of its own, and destroying this removes it.
class AtomicFile {
 public:
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::filesystem::path& path);
  ~AtomicFile();

  const std::string& temp_path() const { return temp_path_; }
  absl::Status Append(std::string_view bytes);
  absl::Status Commit();

 private:
  explicit AtomicFile(const std::filesystem::path& path)
      : path_(path), temp_path_(path.string() + ".part") {}

  absl::Status Failure() const;

  const std::filesystem::path path_;
  const std::string temp_path_;
  int fd_ = -1;
  bool owns_temp_file_ = false;
};

}  // namespace skiff
