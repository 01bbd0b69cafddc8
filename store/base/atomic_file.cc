#include "store/base/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace skiff {
namespace {

// Another writer may have finished its draft, and renamed it, just after we opened it.
bool StillHasName(int fd, const std::filesystem::path& name) {
  struct stat opened{};
  struct stat named{};
  return fstat(fd, &opened) == 0 && stat(name.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const std::filesystem::path& path) {
  std::error_code absent;
  if (!path.has_filename() ||
      (std::filesystem::exists(path, absent) && !std::filesystem::is_regular_file(path, absent))) {
    return absl::InvalidArgumentError("\"" + path.string() +
                                      "\" is not the name of an ordinary file");
  }
  std::unique_ptr<AtomicFile> file(new AtomicFile(path));
  // The name is fixed, so that a writer that was killed leaves nothing that the next does not
  // reuse.
  file->fd_ = open(file->temp_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file->fd_ < 0) return file->Failure();
  if ((flock(file->fd_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      !StillHasName(file->fd_, file->temp_path_)) {
    return absl::FailedPreconditionError(path.string() + " is being written by someone else");
  }
  file->owns_temp_file_ = true;
  if (ftruncate(file->fd_, 0) != 0) return file->Failure();
  fchmod(file->fd_, 0600);
  return file;
}

AtomicFile::~AtomicFile() {
  if (owns_temp_file_) unlink(temp_path_.c_str());
  if (fd_ >= 0) close(fd_);
}

absl::Status AtomicFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return Failure();
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (fsync(fd_) != 0 || rename(temp_path_.c_str(), path_.c_str()) != 0) return Failure();
  owns_temp_file_ = false;
  close(fd_);
  fd_ = open((path_.has_parent_path() ? path_.parent_path() : ".").c_str(), O_RDONLY | O_CLOEXEC);
  return fd_ >= 0 && fsync(fd_) == 0 ? absl::OkStatus() : Failure();
}

absl::Status AtomicFile::Failure() const {
  return absl::FailedPreconditionError("cannot write " + path_.string() + ": " +
                                       std::generic_category().message(errno));
}

}  // namespace skiff
