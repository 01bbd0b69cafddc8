#include "store/rocksdb/data_directory.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <rocksdb/env.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "store/base/status_macros.h"
#include "store/rocksdb/directory_contents.h"
#include "store/rocksdb/memory_env.h"
#include "store/rocksdb/rocksdb_options.h"

namespace skiff {
namespace {

constexpr char kFormatPrefix[] = "skiff ";

// A place beside a container's volume would be lost with the container.
std::string PlaceForImport(const std::filesystem::path& etcd) {
  struct statx about{};
  const bool is_volume = statx(AT_FDCWD, etcd.c_str(), 0, 0, &about) == 0 &&
                         (about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  return etcd.string() + (is_volume ? "/skiff" : ".skiff");
}

absl::Status Unusable(const std::filesystem::path& path, const std::string& why) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot use data directory ", path.string(), ": ", why));
}

std::string LastError() { return std::generic_category().message(errno); }

// Removes access for group and others. Failure is ignored: some file systems have no modes, and a
// volume may belong to someone else. A sticky directory, such as /tmp, is meant to be shared.
void MakePrivate(const std::filesystem::path& directory) {
  struct stat status{};
  if (stat(directory.c_str(), &status) != 0 || (status.st_mode & S_ISVTX) != 0) return;
  if ((status.st_mode & 077) != 0) chmod(directory.c_str(), status.st_mode & 07700);
}

rocksdb::Env* DiskOf(const StoreOptions& options) {
  return options.env != nullptr ? options.env : rocksdb::Env::Default();
}

}  // namespace

DataDirectory::DataDirectory(std::filesystem::path path, const StoreOptions& options)
    : path_(std::move(path)),
      memory_(options.in_memory ? NewMemoryEnv() : nullptr),
      env_(options.in_memory ? memory_.get() : DiskOf(options)) {}

// Closing is not enough while a child that has just been started shares the descriptor.
DataDirectory::~DataDirectory() {
  if (lock_.is_open()) flock(lock_.fd(), LOCK_UN);
}

absl::StatusOr<std::filesystem::path> DataDirectory::Resolve(const std::filesystem::path& path) {
  if (path.empty()) return absl::InvalidArgumentError("the data directory's path is empty");
  std::error_code error;
  std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return Unusable(path, error.message());
  while (absolute.has_relative_path() && (!absolute.has_filename() || absolute.filename() == ".")) {
    absolute = absolute.parent_path();
  }
  return absolute;
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::CreateAndLock(
    const std::filesystem::path& path, const StoreOptions& options) {
  SKIFF_ASSIGN(std::filesystem::path absolute, Resolve(path));
  std::unique_ptr<DataDirectory> directory(new DataDirectory(std::move(absolute), options));
  SKIFF_TRY(directory->Create());
  SKIFF_TRY(directory->Lock());
  return directory;
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Open(
    const std::filesystem::path& path, const StoreOptions& options) {
  if (options.in_memory) return std::unique_ptr<DataDirectory>(new DataDirectory(path, options));
  SKIFF_ASSIGN(std::unique_ptr<DataDirectory> directory, CreateAndLock(path, options));
  SKIFF_TRY(directory->ReadFormat());
  // A directory that holds other things keeps its mode. The database's folder is always private.
  std::error_code error;
  if (std::filesystem::is_empty(directory->path_, error)) MakePrivate(directory->path_);
  MakePrivate(directory->database_path());
  return directory;
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::OpenExisting(
    const std::filesystem::path& path, const StoreOptions& options) {
  SKIFF_ASSIGN(std::filesystem::path absolute, Resolve(path));
  std::unique_ptr<DataDirectory> directory(new DataDirectory(std::move(absolute), options));
  SKIFF_TRY(directory->Lock());
  SKIFF_TRY(directory->ReadFormat());
  if (!directory->formatted()) return Unusable(directory->path_, "it holds no store");
  return directory;
}

absl::Status DataDirectory::Create() {
  std::filesystem::path partial;
  for (const std::filesystem::path& part : path_) {
    partial /= part;
    if (access(partial.c_str(), F_OK) == 0) continue;
    if (mkdir(partial.c_str(), partial == path_ ? 0700 : 0755) != 0 && errno != EEXIST) {
      return Unusable(path_, LastError());
    }
    SKIFF_TRY(SyncDirectory(partial.parent_path()));
  }
  return absl::OkStatus();
}

absl::Status DataDirectory::Lock() {
  lock_ = UninheritedFd(UniqueFd(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  if (!lock_.is_open()) return Unusable(path_, LastError());
  if (flock(lock_.fd(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  return Unusable(path_, errno == EWOULDBLOCK ? "it is in use by another node" : LastError());
}

absl::Status DataDirectory::ReadFormat() {
  const std::filesystem::path file = path_ / kFormatFile;
  if (env_->FileExists(file).IsNotFound()) {
    if (access((path_ / kStagingFolder).c_str(), F_OK) == 0) {
      return Unusable(path_, "a restore into it did not finish; run that again");
    }
    // Starting afresh beside etcd's files would look as if every key had been lost.
    if (!HoldsEtcd(path_)) return absl::OkStatus();
    return Unusable(path_, "it holds etcd's data. Give Skiff a directory of its own; " +
                               HowToImport(path_, PlaceForImport(path_)));
  }

  std::string contents;
  SKIFF_TRY(FromRocksDb(rocksdb::ReadFileToString(env_, file, &contents)));
  absl::string_view text = contents;
  int version = 0;
  if (!absl::ConsumePrefix(&text, kFormatPrefix) || !absl::SimpleAtoi(text, &version) ||
      version < 1) {
    return absl::DataLossError(absl::StrCat("corruption: ", file.string(), " names no format"));
  }
  if (version > kFormatVersion) {
    return Unusable(path_,
                    absl::StrCat("its format version is ", version,
                                 ", and this release of Skiff reads up to ", kFormatVersion));
  }
  format_version_ = version;
  return absl::OkStatus();
}

absl::Status DataDirectory::MarkFormatted() {
  if (format_version_ == kFormatVersion) return absl::OkStatus();
  if (memory_ == nullptr) MakePrivate(database_path());
  // The database's folder must be durable before the format file, which says that it exists.
  SKIFF_TRY(SyncDirectory(path_));
  SKIFF_TRY(WriteFile(kFormatFile, absl::StrCat(kFormatPrefix, kFormatVersion, "\n")));
  is_new_ = !formatted();
  format_version_ = kFormatVersion;
  return absl::OkStatus();
}

bool DataDirectory::HasFlag(const std::string& name) const {
  return env_->FileExists(path_ / name).ok();
}

absl::Status DataDirectory::SetFlag(const std::string& name) {
  return HasFlag(name) ? absl::OkStatus() : WriteFile(name, "");
}

absl::Status DataDirectory::ClearFlag(const std::string& name) {
  if (HasFlag(name)) SKIFF_TRY(FromRocksDb(env_->DeleteFile(path_ / name)));
  return SyncDirectory(path_);
}

absl::Status DataDirectory::RenameFlag(const std::string& from, const std::string& to) {
  SKIFF_TRY(FromRocksDb(env_->RenameFile(path_ / from, path_ / to)));
  return SyncDirectory(path_);
}

absl::Status DataDirectory::WriteFile(const std::string& name, const std::string& contents) {
  const std::filesystem::path temp_path = path_ / (name + ".tmp");
  SKIFF_TRY(
      FromRocksDb(rocksdb::WriteStringToFile(env_, contents, temp_path, /*should_sync=*/true)));
  SKIFF_TRY(FromRocksDb(env_->RenameFile(temp_path, path_ / name)));
  return SyncDirectory(path_);
}

absl::Status DataDirectory::SyncDirectory(const std::filesystem::path& path) {
  std::unique_ptr<rocksdb::Directory> directory;
  SKIFF_TRY(FromRocksDb(env_->NewDirectory(path, &directory)));
  return FromRocksDb(directory->Fsync());
}

}  // namespace skiff
