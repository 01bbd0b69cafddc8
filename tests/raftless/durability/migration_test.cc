// Opening a store of format 1, with the power cut or the disk full at every step.

#include <rocksdb/env.h>

#include <atomic>
#include <random>

#include "durability/fragile_disk.h"
#include "fixture.h"
#include "raftless/engine.h"
#include "raftless/local_node.h"
#include "store/offline/verify.h"

namespace skiff {
namespace {

using Fault = FragileDisk::Fault;

class MigrationTest : public testing::Test {
 protected:
  // Format 1 had values in `keys`, no times, and no timeline.
  MigrationTest() {
    std::mt19937_64 random(1);
    std::atomic<bool> is_written = false;
    const FragileDisk disk({}, [&](const FragileDisk::Cut& cut) {
      if (is_written.exchange(false)) format_1_ = cut(random);
      return Fault::kNone;
    });
    const auto store = Must(Store::Open(directory_.path(), {.env = disk.env()}));
    const Version version{{Revision(2)}, Revision(2), 1, LeaseId(), 3, "old"};
    IndexedBatch writes;
    writes.Put(Table::kLog, LogKey(version.position), Encode(LogRecord{"key", version}));
    writes.Put(Table::kKeys, "key", Encode(version));
    writes.Put(Table::kMeta, kStateKey,
               Encode(StoreState{.revision = Revision(2), .live_keys = 1}));
    Must(store->database()->Write(writes));
    is_written = true;
    Must(store->database()->Flush());
    format_1_.at(format_file_) = "skiff 1\n";
  }

  std::unique_ptr<Node> Open(const FragileDisk& disk) {
    return std::make_unique<LocalNode>(Must(Engine::Open(directory_.path(), {}, disk.env())));
  }

  std::string FormatOf(const FragileDisk& disk) const {
    std::string contents;
    EXPECT_TRUE(rocksdb::ReadFileToString(disk.env(), format_file_, &contents).ok());
    return contents;
  }

  TempDir directory_;
  const std::string format_file_ = directory_.path() / "FORMAT";
  FragileDisk::Image format_1_;
};

TEST_F(MigrationTest, OldRevisionsKeepUnknownTimesAndNewOnesGetTheirs) {
  const FragileDisk disk(format_1_);
  const std::unique_ptr<Node> node = Open(disk);
  EXPECT_EQ(Must(node->Get("key"))->value, "old");
  EXPECT_EQ(FormatOf(disk), "skiff 1\n") << "reading changes nothing";

  const Timestamp before = Clock::System().WallTime();
  ASSERT_OK(node->Put("key", "new"));
  EXPECT_EQ(FormatOf(disk), "skiff 2\n");
  EXPECT_EQ(Must(node->Range({.keys = "key", .revision = Revision(2)})).kvs.at(0).value, "old");

  const auto view = LocalNode::EngineOf(*node)->store().view();
  std::vector<std::optional<Timestamp>> times;
  ASSERT_OK(view->reader().ForEachChange({}, [&](const LogRecord& record) {
    times.push_back(record.time);
    return ScanControl::kContinue;
  }));
  EXPECT_THAT(times, testing::ElementsAre(std::nullopt, testing::Optional(testing::Ge(before))));
  EXPECT_NE(view->state.timeline, 0);
  EXPECT_EQ(view->state.commit, 1);
}

TEST_F(MigrationTest, APowerCutAtAnyStepLeavesAWholeStoreThatNamesItsFormat) {
  struct Crash {
    FragileDisk::Image image;
    bool was_acknowledged;
  };
  std::vector<Crash> crashes;
  {
    std::mt19937_64 random(1);
    std::atomic<bool> is_acknowledged = false;
    const FragileDisk disk(format_1_, [&](const FragileDisk::Cut& cut) {
      for (int i = 0; i < 2; ++i) crashes.push_back({cut(random), is_acknowledged});
      return Fault::kNone;
    });
    const std::unique_ptr<Node> node = Open(disk);
    ASSERT_OK(node->Put("key", "new"));
    is_acknowledged = true;
  }
  ASSERT_TRUE(crashes.back().was_acknowledged);
  for (const auto& [image, was_acknowledged] : crashes) {
    const FragileDisk disk(image);
    const std::string value = Must(Open(disk)->Get("key"))->value;
    ASSERT_TRUE(value == "new" || (value == "old" && !was_acknowledged)) << value;
    ASSERT_TRUE(value == "old" || FormatOf(disk) == "skiff 2\n");
    ASSERT_OK(VerifyStore(directory_.path(), {.env = disk.env()}));
  }
}

TEST_F(MigrationTest, OnAFullDiskItServesReadsAndMigratesOnceThereIsRoom) {
  std::atomic<bool> is_full = true;
  const FragileDisk disk(
      format_1_, [&](const FragileDisk::Cut&) { return is_full ? Fault::kNoSpace : Fault::kNone; });
  const std::unique_ptr<Node> node = Open(disk);
  EXPECT_EQ(Must(node->Get("key"))->value, "old");
  EXPECT_ERROR(node->Put("key", "new"), kNoSpace);
  EXPECT_EQ(FormatOf(disk), "skiff 1\n");

  is_full = false;
  EXPECT_TRUE(Eventually([&] { return node->Put("key", "new").ok(); }));
  EXPECT_EQ(FormatOf(disk), "skiff 2\n");
}

}  // namespace
}  // namespace skiff
