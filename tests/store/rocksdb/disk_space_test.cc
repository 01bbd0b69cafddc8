#include "store/rocksdb/disk_space.h"

#include <gtest/gtest.h>
#include <rocksdb/env.h>
#include <sys/statvfs.h>

#include "support/temp_dir.h"

namespace skiff {
namespace {

class EnvWithFreeSpace final : public rocksdb::EnvWrapper {
 public:
  explicit EnvWithFreeSpace(uint64_t bytes) : EnvWrapper(rocksdb::Env::Default()), bytes_(bytes) {}

  rocksdb::Status GetFreeSpace(const std::string&, uint64_t* bytes) override {
    *bytes = bytes_;
    return rocksdb::Status::OK();
  }

 private:
  const uint64_t bytes_;
};

TEST(DiskSpaceTest, FreeSpaceIsWhatDfCallsAvailable) {
  const TempDir directory;
  // The machine's Env counts too much only for root, and only if the volume reserves blocks.
  EnvWithFreeSpace too_much(uint64_t{1} << 60);
  for (rocksdb::Env* env : {rocksdb::Env::Default(), static_cast<rocksdb::Env*>(&too_much)}) {
    struct statvfs volume{};
    ASSERT_EQ(statvfs(directory.path().c_str(), &volume), 0);
    // Other programs write meanwhile.
    EXPECT_NEAR(DiskSpace(directory.path(), *env).FreeBytes(), volume.f_bavail * volume.f_frsize,
                256 << 20);
  }
}

TEST(DiskSpaceTest, AnEnvMayHaveLessRoomThanTheVolume) {
  const TempDir directory;
  EnvWithFreeSpace env(1000);
  EXPECT_EQ(DiskSpace(directory.path(), env).FreeBytes(), 1000);
  EXPECT_EQ(DiskSpace(directory.path() / "only in the Env", env).FreeBytes(), 1000);
}

TEST(DiskSpaceTest, TheEstimateAllowsForTheReserveAndIsDroppedWithIt) {
  const TempDir directory;
  EnvWithFreeSpace env(100 << 20);
  DiskSpace space(directory.path(), env);
  const int64_t room_bytes = space.MeasureRoom(0);
  space.ResizeReserveFile(0);
  const auto reserve_bytes = static_cast<int64_t>(file_size(directory.path() / "RESERVE"));
  EXPECT_EQ(space.estimated_room_bytes(), room_bytes - reserve_bytes);
  space.ReleaseReserve();
  EXPECT_EQ(space.estimated_room_bytes(), 0);
}

}  // namespace
}  // namespace skiff
