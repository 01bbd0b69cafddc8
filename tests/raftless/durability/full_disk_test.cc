#include <gtest/gtest.h>

#include <utility>

#include "store/mvcc/txn.h"
#include "store/store.h"
#include "support/status.h"
#include "support/temp_dir.h"
#include "test_disk.h"

namespace skiff {
namespace {

absl::Status Put(Store& store) {
  Batch batch = store.NewBatch();
  const TxnRequest request{.then = {PutRequest{"key", "value"}}};
  Must(batch.Apply([&] { return Execute(batch, request).status(); }));
  return store.Commit(std::move(batch));
}

TEST(FullDiskTest, RecoveryKeepsTheRoomThatItFreesFromPuts) {
  const TempDir directory;
  TestDisk disk;
  const auto store = Must(Store::Open(directory.path(), {.env = disk.env()}));
  ASSERT_TRUE(store->HasRoomFor(1000));

  disk.SetFull(true);
  EXPECT_CODE(Put(*store), kUnavailable);
  disk.SetFull(false);
  disk.LimitFreeBytes(3 << 20);  // Enough to open the database, but less than the headroom.
  ASSERT_OK(store->Recover());
  ASSERT_TRUE(store->is_writable());
  EXPECT_FALSE(store->HasRoomFor(1000));
}

}  // namespace
}  // namespace skiff
