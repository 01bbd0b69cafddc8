#include "test_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace skiff {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

constexpr int64_t kAll = std::numeric_limits<int64_t>::max();

IOStatus NoPower() { return IOStatus::IOError("the disk has no power"); }
IOStatus NoSpace() { return IOStatus::NoSpace("No space left on device"); }

// Numbers the syncs from 1, and decides when and how each ends.
struct SyncControl {
  IOStatus Pass() {
    std::unique_lock lock(mutex);
    const int64_t number = ++begun;
    changed.notify_all();
    changed.wait(lock, [&] { return number <= allowed; });
    if (std::exchange(fail_one, false)) return IOStatus::IOError("the sync failed");
    if (full) return NoSpace();
    return powered ? IOStatus::OK() : NoPower();
  }

  std::mutex mutex;
  std::condition_variable changed;
  int64_t begun = 0;
  int64_t allowed = kAll;
  bool fail_one = false;
  std::atomic<bool> powered = true;
  std::atomic<bool> full = false;
  std::atomic<uint64_t> most_free_bytes = kAll;
  std::atomic<bool> keep_failed = false;
};

class WalFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  WalFile(std::unique_ptr<rocksdb::FSWritableFile> file, SyncControl& control)
      : FSWritableFileOwnerWrapper(std::move(file)), control_(control) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions&, IODebugContext*) override {
    const std::lock_guard lock(mutex_);
    unsynced_.append(data.data(), data.size());
    return IOStatus::OK();
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo&, IODebugContext* debug) override {
    return Append(data, options, debug);
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    IOStatus status = control_.Pass();
    const std::lock_guard lock(mutex_);
    const std::string data = std::exchange(unsynced_, "");
    if (status.ok()) {
      status = target()->Append(data, options, debug);
    } else if (control_.keep_failed.exchange(false)) {
      target()->Append(data, options, debug).PermitUncheckedError();
    }
    return status.ok() ? target()->Sync(options, debug) : status;
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  SyncControl& control_;
  std::mutex mutex_;
  std::string unsynced_;
};

}  // namespace

class TestDisk::Files final : public rocksdb::FileSystemWrapper {
 public:
  Files() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "TestDisk"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    if (!control.powered) return NoPower();
    if (control.full) return NoSpace();
    IOStatus status = target()->NewWritableFile(name, options, file, debug);
    if (status.ok() && name.ends_with(".log")) {
      *file = std::make_unique<WalFile>(std::move(*file), control);
    }
    return status;
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return control.powered ? target()->RenameFile(from, to, options, debug) : NoPower();
  }

  IOStatus DeleteFile(const std::string& name, const IOOptions& options,
                      IODebugContext* debug) override {
    return control.powered ? target()->DeleteFile(name, options, debug) : NoPower();
  }

  IOStatus GetFreeSpace(const std::string& path, const IOOptions& options, uint64_t* bytes,
                        IODebugContext* debug) override {
    *bytes = 0;
    if (control.full) return IOStatus::OK();
    IOStatus status = target()->GetFreeSpace(path, options, bytes, debug);
    *bytes = std::min<uint64_t>(*bytes, control.most_free_bytes);
    return status;
  }

  SyncControl control;
};

TestDisk::TestDisk() : files_(std::make_shared<Files>()), env_(rocksdb::NewCompositeEnv(files_)) {}

TestDisk::~TestDisk() = default;

int64_t TestDisk::syncs() const {
  const std::lock_guard lock(files_->control.mutex);
  return files_->control.begun;
}

void TestDisk::Hold() {
  const std::lock_guard lock(files_->control.mutex);
  files_->control.allowed = files_->control.begun;
}

void TestDisk::AwaitHeldSync() {
  SyncControl& control = files_->control;
  std::unique_lock lock(control.mutex);
  const auto is_held = [&] { return control.begun > control.allowed; };
  if (!control.changed.wait_for(lock, std::chrono::seconds(30), is_held)) {
    throw std::runtime_error("no sync came");
  }
}

void TestDisk::LetOneThrough() {
  const std::lock_guard lock(files_->control.mutex);
  ++files_->control.allowed;
  files_->control.changed.notify_all();
}

void TestDisk::Release() {
  const std::lock_guard lock(files_->control.mutex);
  files_->control.allowed = kAll;
  files_->control.changed.notify_all();
}

void TestDisk::FailOneSync() {
  const std::lock_guard lock(files_->control.mutex);
  files_->control.fail_one = true;
}

void TestDisk::FailOneSyncButKeepItsData() {
  files_->control.keep_failed = true;
  FailOneSync();
}

void TestDisk::SetFull(bool full) { files_->control.full = full; }

void TestDisk::LimitFreeBytes(uint64_t bytes) { files_->control.most_free_bytes = bytes; }

void TestDisk::SetPower(bool on) { files_->control.powered = on; }

}  // namespace skiff
