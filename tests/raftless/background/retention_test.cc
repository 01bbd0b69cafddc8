#include "raftless/background/retention.h"

#include <map>

#include "fixture.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

// The compact revision that is asked for at each minute, if the revision is the minute plus one.
std::map<int, int64_t> Schedule(const NodeOptions& options, int minutes) {
  Retention retention(options, {});
  std::map<int, int64_t> floors;
  for (int minute = 0; minute <= minutes; ++minute) {
    const auto compact_revision =
        retention.Poll(Clock::Instant(minute * 1min), Revision(minute + 1));
    if (compact_revision) floors[minute] = compact_revision->value;
  }
  return floors;
}

TEST(RetentionTest, KeepsEverythingByDefault) { EXPECT_THAT(Schedule({}, 600), IsEmpty()); }

TEST(RetentionTest, AShortPeriodIsCompactedOnceAPeriod) {
  EXPECT_THAT(Schedule({.keep_history_for = 10min}, 35),
              ElementsAre(Pair(10, 1), Pair(20, 11), Pair(30, 21)));
}

TEST(RetentionTest, ALongPeriodIsCompactedHourly) {
  EXPECT_THAT(Schedule({.keep_history_for = 3h}, 300),
              ElementsAre(Pair(180, 1), Pair(240, 61), Pair(300, 121)));
}

TEST(RetentionTest, ACountIsEnforcedEveryFiveMinutes) {
  EXPECT_THAT(Schedule({.keep_revisions = 8}, 15), ElementsAre(Pair(10, 3), Pair(15, 8)));
}

using UpkeepTest = NodeFixture;

TEST_F(UpkeepTest, ANodeCompactsByCount) {
  options_.keep_revisions = 2;
  Start();
  for (int i = 0; i < 9; ++i) ASSERT_OK(node_->Put("key", "v"));
  clock_.Advance(5min);
  EXPECT_TRUE(
      Eventually([&] { return !node_->Range({.keys = "key", .revision = Revision(7)}).ok(); }));
  EXPECT_OK(node_->Range({.keys = "key", .revision = Revision(8)}));
}

TEST_F(UpkeepTest, TheQuotaRefusesGrowthUntilThereIsRoom) {
  options_.quota_bytes = 100'000;
  Start();
  EXPECT_ERROR(node_->Put("never fits", std::string(200'000, 'v')), kNoSpace);
  const std::string value(30'000, 'v');
  for (int i = 0; i < 3; ++i) ASSERT_OK(node_->Put("key", value));
  EXPECT_ERROR(node_->Put("key", value), kNoSpace);
  EXPECT_ERROR(node_->Put("small", ""), kNoSpace);
  EXPECT_ERROR(node_->Grant(5s), kNoSpace);
  EXPECT_ERROR(node_->Txn({.otherwise = {PutRequest{"small"}}}), kNoSpace);

  // As Kubernetes does it.
  ASSERT_OK(node_->Txn({.then = {PutRequest{"compact_rev_key", "4"}}}));
  ASSERT_OK(node_->Compact({Revision(4), /*physical=*/true}));
  EXPECT_OK(node_->Put("key", value));
}

TEST_F(UpkeepTest, DeletionsAtTheCompactRevisionDoNotHoldTheQuota) {
  options_.quota_bytes = 64 << 10;
  Start();
  const std::string prefix(1000, 'k');
  for (int i = 0; node_->Put(prefix + std::to_string(i), "").ok();) ++i;
  ASSERT_OK(node_->Compact({Must(node_->Delete(KeyRange::All())).revision, /*physical=*/true}));
  EXPECT_OK(node_->Put(prefix, std::string(60 << 10, 'v')));
}

}  // namespace
}  // namespace skiff
