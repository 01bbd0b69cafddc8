// After a cut, a file has what was synced and any part of the rest, in which sectors may be blank.
// Of the changes to directories since their last sync, any number of the first have happened.

#include "durability/fragile_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <vector>

namespace skiff {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Lock = std::lock_guard<std::mutex>;

constexpr size_t kSectorBytes = 512;

struct File {
  std::string bytes;
  size_t synced = 0;
};
using Names = std::map<std::string, std::shared_ptr<File>>;

std::string Normal(const std::string& path) {
  return std::filesystem::path(path).lexically_normal();
}

std::string Torn(const std::string& path, const File& file, std::mt19937_64& random) {
  const size_t unsynced = file.bytes.size() - file.synced;
  const size_t kept = random() % 3 == 0 ? random() % 2 * unsynced : random() % (unsynced + 1);
  std::string bytes = file.bytes.substr(0, file.synced + kept);
  if (random() % 2 == 0) return bytes;
  // One sync of a manifest may cover several writes, and a hole among those would pass for damage.
  const bool in_order = path.find("MANIFEST") != std::string::npos;
  bool blank = false;
  for (size_t from = file.synced, to = 0; from < bytes.size(); from = to) {
    to = std::min(bytes.size(), (from / kSectorBytes + 1) * kSectorBytes);
    blank = (blank && in_order) || random() % 3 == 0;
    if (blank) std::fill(&bytes[from], &bytes[to], '\0');
  }
  return bytes;
}

struct State {
  FragileDisk::Image Cut(std::mt19937_64& random) const {
    Names names = durable;
    for (size_t i = 0, count = random() % (pending.size() + 1); i < count; ++i)
      pending[i].apply(names);
    FragileDisk::Image image;
    for (const auto& [path, file] : names) image[path] = Torn(path, *file, random);
    return image;
  }

  // `takes_room` is false for an operation that works on a full disk.
  IOStatus Begin(bool takes_room) const {
    using enum FragileDisk::Fault;
    const auto fault = hook ? hook([this](std::mt19937_64& random) { return Cut(random); }) : kNone;
    if (fault == kIoError) return IOStatus::IOError("the disk failed");
    return fault == kNoSpace && takes_room ? IOStatus::NoSpace() : IOStatus::OK();
  }

  void Rename(const std::string& from, const std::string& to, std::shared_ptr<File> file) {
    const auto apply = [=, file = std::move(file)](Names& names) {
      names.erase(from);
      if (file != nullptr) names[to] = file;
    };
    apply(live);
    pending.push_back({std::filesystem::path(from).parent_path(), apply});
  }

  struct Change {
    std::string directory;
    std::function<void(Names&)> apply;
  };

  std::mutex mutex;
  FragileDisk::Hook hook;
  Names live;
  Names durable;
  std::vector<Change> pending;
};

// It is whichever kind of open file RocksDB asks for.
class Handle final : public rocksdb::FSSequentialFile,
                     public rocksdb::FSRandomAccessFile,
                     public rocksdb::FSWritableFile {
 public:
  Handle(State& state, std::shared_ptr<File> file) : state_(state), file_(std::move(file)) {}

  IOStatus Read(uint64_t offset, size_t size, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) const override {
    const Lock lock(state_.mutex);
    *result = {scratch, file_->bytes.copy(scratch, size, std::min(offset, file_->bytes.size()))};
    return IOStatus::OK();
  }
  IOStatus Read(size_t size, const IOOptions& options, Slice* result, char* scratch,
                IODebugContext* debug) override {
    Read(offset_, size, options, result, scratch, debug).PermitUncheckedError();
    return Skip(result->size());
  }
  IOStatus Skip(uint64_t size) override {
    offset_ += size;
    return IOStatus::OK();
  }

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, IODebugContext*) override {
    const Lock lock(state_.mutex);
    IOStatus status = state_.Begin(/*takes_room=*/true);
    file_->bytes.append(data.data(), status.ok() ? data.size() : data.size() / 2);
    return status;
  }
  IOStatus Truncate(uint64_t size, const IOOptions&, IODebugContext*) override {
    const Lock lock(state_.mutex);
    IOStatus status = state_.Begin(/*takes_room=*/false);
    if (status.ok()) file_->bytes.resize(size);
    file_->synced = std::min(file_->synced, file_->bytes.size());
    return status;
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    const Lock lock(state_.mutex);
    IOStatus status = state_.Begin(/*takes_room=*/file_->synced < file_->bytes.size());
    if (status.ok()) file_->synced = file_->bytes.size();
    return status;
  }
  uint64_t GetFileSize(const IOOptions&, IODebugContext*) override {
    const Lock lock(state_.mutex);
    return file_->bytes.size();
  }
  bool IsSyncThreadSafe() const override { return true; }
  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  State& state_;
  const std::shared_ptr<File> file_;
  uint64_t offset_ = 0;
};

class Directory final : public rocksdb::FSDirectory {
 public:
  Directory(State& state, std::string path) : state_(state), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    const Lock lock(state_.mutex);
    if (IOStatus status = state_.Begin(/*takes_room=*/false); !status.ok()) return status;
    std::erase_if(state_.pending, [&](const State::Change& change) {
      if (change.directory == path_) change.apply(state_.durable);
      return change.directory == path_;
    });
    return IOStatus::OK();
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  State& state_;
  const std::string path_;
};

// Directories always exist.
class Files final : public rocksdb::FileSystemWrapper {
 public:
  Files(const FragileDisk::Image& image, FragileDisk::Hook hook)
      : FileSystemWrapper(rocksdb::FileSystem::Default()) {
    state_.hook = std::move(hook);
    for (const auto& [path, bytes] : image) {
      state_.durable[path] = state_.live[path] = std::make_shared<File>(File{bytes, bytes.size()});
    }
  }

  const char* Name() const override { return "FragileDisk"; }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file,
                             IODebugContext*) override {
    return Open(path, *file);
  }
  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               IODebugContext*) override {
    return Open(path, *file);
  }
  IOStatus ReopenWritableFile(const std::string& path, const FileOptions&,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              IODebugContext*) override {
    return Open(path, *file);
  }
  IOStatus NewWritableFile(const std::string& path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext*) override {
    const IOStatus status = Rename(path, path, std::make_shared<File>());
    return status.ok() ? Open(path, *file) : status;
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions&,
                      IODebugContext*) override {
    const std::shared_ptr<File> file = Find(from);
    return file != nullptr ? Rename(from, to, file) : IOStatus::PathNotFound(from);
  }
  IOStatus DeleteFile(const std::string& path, const IOOptions&, IODebugContext*) override {
    return Find(path) != nullptr ? Rename(path, "", nullptr) : IOStatus::PathNotFound(path);
  }
  IOStatus FileExists(const std::string& path, const IOOptions&, IODebugContext*) override {
    return Find(path) != nullptr ? IOStatus::OK() : IOStatus::NotFound();
  }
  IOStatus GetFileSize(const std::string& path, const IOOptions& options, uint64_t* size,
                       IODebugContext* debug) override {
    std::unique_ptr<rocksdb::FSWritableFile> file;
    IOStatus status = Open(path, file);
    if (status.ok()) *size = file->GetFileSize(options, debug);
    return status;
  }
  IOStatus GetChildren(const std::string& directory, const IOOptions&,
                       std::vector<std::string>* names, IODebugContext*) override {
    const Lock lock(state_.mutex);
    names->clear();
    for (const auto& [name, file] : state_.live) {
      const std::filesystem::path path = name;
      if (path.parent_path() / "" == Normal(directory + "/")) names->push_back(path.filename());
    }
    return IOStatus::OK();
  }
  IOStatus GetChildrenFileAttributes(const std::string& directory, const IOOptions& options,
                                     std::vector<rocksdb::FileAttributes>* files,
                                     IODebugContext* debug) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): the wrapper would ask the real disk.
    return FileSystem::GetChildrenFileAttributes(directory, options, files, debug);
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* directory,
                        IODebugContext*) override {
    *directory = std::make_unique<Directory>(state_, Normal(path));
    return IOStatus::OK();
  }

  // The rest, which are the folders and RocksDB's lock, go to the real disk.

 private:
  std::shared_ptr<File> Find(const std::string& path) {
    const Lock lock(state_.mutex);
    const auto it = state_.live.find(Normal(path));
    return it != state_.live.end() ? it->second : nullptr;
  }

  template <typename Kind>
  IOStatus Open(const std::string& path, std::unique_ptr<Kind>& handle) {
    std::shared_ptr<File> file = Find(path);
    if (file == nullptr) return IOStatus::PathNotFound(path);
    handle = std::make_unique<Handle>(state_, std::move(file));
    return IOStatus::OK();
  }

  IOStatus Rename(const std::string& from, const std::string& to, std::shared_ptr<File> file) {
    const Lock lock(state_.mutex);
    IOStatus status = state_.Begin(/*takes_room=*/file != nullptr);
    if (status.ok()) state_.Rename(Normal(from), Normal(to), std::move(file));
    return status;
  }

  State state_;
};

}  // namespace

FragileDisk::FragileDisk(const Image& image, Hook hook)
    : env_(rocksdb::NewCompositeEnv(std::make_shared<Files>(image, std::move(hook)))) {}

FragileDisk::~FragileDisk() = default;

}  // namespace skiff
