#include "store/rocksdb/disk_space.h"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <system_error>

#include "store/base/unique_fd.h"

namespace skiff {
namespace {

constexpr int64_t kMiB = 1 << 20;

}  // namespace

int64_t BaseFileBytes(const std::filesystem::path& directory) {
  std::error_code unknown;  // The capacity is then the largest number.
  const uintmax_t capacity = std::filesystem::space(directory, unknown).capacity;
  return static_cast<int64_t>(std::clamp<uintmax_t>(capacity / 128, kMiB / 4, kMaxBaseFileBytes));
}

DiskSpace::DiskSpace(const std::filesystem::path& directory, rocksdb::Env& env)
    : directory_(directory),
      reserve_(directory / "RESERVE"),
      env_(&env),
      base_file_bytes_(BaseFileBytes(directory)) {
  // A crash may have left the reserve file with a length but no blocks.
  if (struct stat file{}; stat(reserve_.c_str(), &file) == 0) {
    reserved_bytes_ = std::min<int64_t>(file.st_size, file.st_blocks * 512);
  }
}

// This is what `df` calls available, unless the Env has less.
int64_t DiskSpace::FreeBytes() const {
  constexpr uint64_t kPlenty = std::numeric_limits<int64_t>::max() / 2;
  if (env_ == nullptr) return kPlenty;
  uint64_t bytes = 0;
  if (!env_->GetFreeSpace(directory_, &bytes).ok()) bytes = kPlenty;
  // For root, RocksDB counts the blocks reserved for root, which root in a container may not use.
  std::error_code unknown;  // The available space is then the largest number.
  const uint64_t available = std::filesystem::space(directory_, unknown).available;
  return static_cast<int64_t>(std::min({bytes, available, kPlenty}));
}

// A flush writes at most four times base_file_bytes_, and a compaction about twenty times.
int64_t DiskSpace::HeadroomBytes(int64_t stored_bytes) const {
  return 4 * kMiB + std::min(stored_bytes, 32 * base_file_bytes_);
}

int64_t DiskSpace::MeasureRoom(int64_t stored_bytes) {
  return room_bytes_ = FreeBytes() - HeadroomBytes(stored_bytes);
}

void DiskSpace::ResizeReserveFile(int64_t stored_bytes) {
  if (env_ == nullptr) return;
  const int64_t room_bytes = MeasureRoom(stored_bytes);
  if (room_bytes < -HeadroomBytes(stored_bytes) * 7 / 8) return ReleaseReserve();

  // Opening the database moves its write-ahead logs to sorted files, and this makes room for them.
  const int64_t wanted_bytes =
      2 * kMiB + std::min<int64_t>(std::bit_ceil<uint64_t>(stored_bytes / kMiB + 1) * kMiB,
                                   5 * base_file_bytes_);
  const MutexLock lock(mutex_);
  if (wanted_bytes == reserved_bytes_ || wanted_bytes - reserved_bytes_ > room_bytes / 2) return;
  const UniqueFd file(open(reserve_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file.is_open()) return;
  if (ftruncate(file.fd(), wanted_bytes) == 0 && posix_fallocate(file.fd(), 0, wanted_bytes) == 0) {
    Spend(wanted_bytes - reserved_bytes_);
    reserved_bytes_ = wanted_bytes;
  }
}

void DiskSpace::ReleaseReserve() {
  if (env_ == nullptr) return;
  // The estimate may date from before the disk filled, and puts would then take what this frees.
  room_bytes_ = 0;
  const MutexLock lock(mutex_);
  reserved_bytes_ = 0;
  unlink(reserve_.c_str());
}

}  // namespace skiff
