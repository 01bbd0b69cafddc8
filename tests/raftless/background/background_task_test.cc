// What a node does when its own work fails.

#include <absl/strings/match.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "fixture.h"
#include "raftless/engine.h"
#include "store/base/await.h"
#include "store/mvcc/compaction.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class BackgroundTaskTest : public NodeFixture {
 protected:
  BackgroundTaskTest() {
    options_.watch_progress_interval = 100ms;
    options_.log = [this](LogLevel, std::string_view message) {
      const std::lock_guard lock(mutex_);
      lines_.emplace_back(message);
    };
    Start();
  }
  ~BackgroundTaskTest() override { Stop(); }  // While the log still has its lines.

  int64_t Logged(const std::string& part) {
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(lines_,
                                 [&](const auto& line) { return absl::StrContains(line, part); });
  }
  bool Logs(const std::string& part) {
    return Eventually([&] { return Logged(part) > 0; });
  }

  // Lets 100 ms pass for each tick. A tick shows as a report of progress.
  void RunTicks(int count) {
    const auto ticks = Must(node_->Watch({.keys = "no such key", .progress_notify = true}));
    for (int i = 0; i < count; ++i) {
      clock_.Advance(100ms);
      Must(ticks->Next(kTimeout));
    }
  }

  // Writes one table of history that compaction must read, and returns its file.
  fs::path WriteHistory() {
    std::mt19937 random(1);
    std::string value(500, '\0');
    for (int i = 0; i < 100; ++i) {
      std::ranges::generate(value, std::ref(random));
      Must(node_->Put("a", value));
    }
    Must(engine().store().database()->Rewrite());  // Or RocksDB might merge it later.
    Start();
    fs::path largest;
    for (const fs::directory_entry& file : fs::directory_iterator(directory_.path() / "db")) {
      if (file.path().extension() != ".sst") continue;
      if (largest.empty() || file.file_size() > fs::file_size(largest)) largest = file.path();
    }
    return largest;
  }

  static void FlipBit(const fs::path& file) {
    const auto offset = static_cast<std::streamoff>(fs::file_size(file) / 2);
    std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = stream.seekg(offset).get();
    stream.seekp(offset).put(static_cast<char>(byte ^ 1));
  }

  // Grants leases 1 to `count`. Each holds a key that does not exist, so it cannot be revoked.
  void GrantDamagedLeases(int count) {
    std::vector<Pending<LeaseResponse>> grants(count);
    for (int i = 0; i < count; ++i) {
      engine().leases().Grant({}, 10s, LeaseId(i + 1), grants[i].done());
    }
    for (const auto& grant : grants) Must(grant.Wait());
    const auto damage = [count](Batch& batch) -> absl::StatusOr<Empty> {
      for (int id = 1; id <= count; ++id) {
        const std::string key = std::to_string(id);
        batch.Put(key, "v", LeaseId(id), std::nullopt);
        SKIFF_ASSIGN(std::optional<Version> version, batch.reader().Find(key, batch.revision()));
        version->lease = LeaseId();
        batch.Delete(key, *version);
      }
      return Empty();
    };
    Must(Await<Empty>(
        [&](Done<Empty> done) { engine().dispatcher().WriteInternal(damage, std::move(done)); }));
  }

  bool Ends(LeaseId id) const {
    return Eventually(
        [&] { return IsError(StatusOf(node_->TimeToLive(id)), Error::kLeaseNotFound); });
  }

  std::mutex mutex_;
  std::vector<std::string> lines_;
};

TEST_F(BackgroundTaskTest, CompactionThatMeetsDamageSaysSoOnceAndBacksOff) {
  const fs::path table = WriteHistory();
  FlipBit(table);
  ASSERT_OK(node_->Compact({revision()}));
  const int64_t before = engine().dispatcher().committer().stats().committed;
  RunTicks(16);
  EXPECT_LE(engine().dispatcher().committer().stats().committed - before, 5);
  ASSERT_TRUE(Logs("physical_compaction failed"));
  EXPECT_EQ(Logged(table.filename()), 1);
  EXPECT_GE(engine().tasks().physical_compaction.stats().failures, 3);
  EXPECT_CODE(engine().tasks().physical_compaction.stats().fault, kDataLoss);

  FlipBit(table);
  clock_.Advance(30s);
  EXPECT_TRUE(Logs("physical_compaction works again"));
  EXPECT_TRUE(IsPhysicallyCompacted(engine().store().view()->state));
  EXPECT_OK(engine().tasks().physical_compaction.stats().fault);
}

TEST_F(BackgroundTaskTest, LeasesThatCannotBeRevokedDoNotHoldUpTheRest) {
  GrantDamagedLeases(1100);  // More than expire at once.
  const LeaseId sound = Must(node_->Grant(11s)).id;
  clock_.Advance(12s);
  EXPECT_TRUE(Ends(sound));
  // A commit is visible before the failures that came with it are counted.
  EXPECT_TRUE(Eventually([&] { return engine().tasks().lease_expiry.stats().failures == 1100; }));
  EXPECT_CODE(engine().tasks().lease_expiry.stats().fault, kDataLoss);
}

TEST_F(BackgroundTaskTest, ExpiryFailsUntilTheDamagedLeaseHasEnded) {
  GrantDamagedLeases(1);
  const LeaseId sound = Must(node_->Grant(20s)).id;
  clock_.Advance(11s);
  ASSERT_TRUE(Logs("lease_expiry failed"));
  clock_.Advance(10s);
  ASSERT_TRUE(Ends(sound));
  RunTicks(2);
  EXPECT_CODE(engine().tasks().lease_expiry.stats().fault, kDataLoss);

  ASSERT_OK(node_->Put("1", "v", LeaseId(1)));
  clock_.Advance(30s);
  EXPECT_TRUE(Ends(LeaseId(1)));
  EXPECT_TRUE(Logs("lease_expiry works again"));
  EXPECT_EQ(Logged("lease_expiry"), 2);
}

TEST_F(BackgroundTaskTest, AFullDiskIsReportedButIsNoFault) {
  const LeaseId id = Must(node_->Grant(10s)).id;
  disk_.SetFull(true);
  clock_.Advance(11s);
  ASSERT_TRUE(Logs("lease_expiry failed"));
  RunTicks(3);
  EXPECT_EQ(engine().tasks().lease_expiry.stats().failures, 1);
  EXPECT_OK(engine().tasks().lease_expiry.stats().fault);
  disk_.SetFull(false);
  EXPECT_TRUE(Eventually([&] { return engine().store().is_writable(); }));
  EXPECT_TRUE(Ends(id));
}

TEST_F(BackgroundTaskTest, AutoCompactionThatFailsIsTriedAgainBeforeItsNextTurn) {
  options_.keep_revisions = 1;
  Start();
  for (int i = 0; i < 3; ++i) ASSERT_OK(node_->Put("a", "v"));
  disk_.SetFull(true);
  clock_.Advance(5min);
  ASSERT_TRUE(Logs("auto_compaction failed"));
  disk_.SetFull(false);
  clock_.Advance(1s);
  EXPECT_TRUE(Logs("auto_compaction works again"));
  EXPECT_EQ(engine().store().view()->state.compacted, revision() - 1);
}

TEST_F(BackgroundTaskTest, AFailedSaveOfTheRunningTimeIsReported) {
  ASSERT_OK(node_->Grant(10s));
  Start();
  // Otherwise RocksDB's own work after a start may be the first to find the disk full.
  ASSERT_OK(engine().store().database()->Rewrite());
  disk_.SetFull(true);
  clock_.Advance(1s);
  ASSERT_TRUE(Logs("lease_checkpoint failed"));
  disk_.SetFull(false);
  clock_.Advance(1s);
  EXPECT_TRUE(Logs("lease_checkpoint works again"));
}

}  // namespace
}  // namespace skiff
