#include "store/mvcc/compaction.h"

#include <string>
#include <vector>

#include "fixture.h"
#include "store/watch/watch_replay.h"

namespace skiff {
namespace {

using testing::ElementsAre;

class CompactionTest : public StoreFixture {
 protected:
  // The sizes of `keys`, `log` and `history`, after checking the state's account of the log.
  std::vector<int64_t> Entries() const {
    int64_t log_bytes = 0;
    Must(store_->view()->reader().ForEachChange({}, [&](const LogRecord& record) {
      if (record.version.is_deletion() && record.version.position < state().replaced_removed_to) {
        return ScanControl::kContinue;
      }
      log_bytes += LogBytes(record.key, record.version.value_bytes);
      return ScanControl::kContinue;
    }));
    EXPECT_EQ(state().log_bytes, log_bytes);
    return {CountEntries(Table::kKeys), CountEntries(Table::kLog), CountEntries(Table::kHistory)};
  }

  size_t EventsFrom(Revision from) const {
    const std::shared_ptr<const ReadView> view = store_->view();
    Reader reader = view->reader();
    return Must(ReplayHistory(reader, {.keys = KeyRange::All()}, from, 1 << 20)).events.size();
  }
};

TEST_F(CompactionTest, KeepsWhatTheFloorAndLaterRevisionsNeed) {
  Put("a", "1");
  const Revision floor = Put("a", "2");
  Put("a", "3");
  Compact(floor);
  EXPECT_THAT(Entries(), ElementsAre(1, 3, 2));
  CompactPhysically();
  EXPECT_THAT(Entries(), ElementsAre(1, 2, 1));
  EXPECT_EQ(Must(Range({.keys = "a", .revision = floor})).kvs.at(0).value, "2");
  EXPECT_ERROR(Range({.keys = "a", .revision = floor - 1}), kCompacted);
}

TEST_F(CompactionTest, ADeletionAtTheFloorWaitsForTheNextCompaction) {
  Put("a");
  const Revision floor = Delete("a");
  Compact(floor);
  CompactPhysically();
  EXPECT_EQ(EventsFrom(floor), 1);
  Compact(Put("b"));
  CompactPhysically();
  EXPECT_THAT(Entries(), ElementsAre(1, 1, 0));
}

TEST_F(CompactionTest, TheFloorStaysWholeThoughItChangedAKeyTwice) {
  const Revision floor = Write({PutRequest{"a"}, DeleteRequest{KeyRange::From("a")}});
  Compact(floor);
  CompactPhysically();
  EXPECT_EQ(EventsFrom(floor), 2);
  Compact(Put("b"));
  CompactPhysically();
  EXPECT_THAT(Entries(), ElementsAre(1, 1, 0));
}

TEST_F(CompactionTest, AKeyPutAgainSurvivesItsOldDeletion) {
  Put("a", "old");
  const Revision floor = Delete("a");
  Put("a", "new");
  Compact(floor);
  CompactPhysically();
  EXPECT_EQ(Must(Range({.keys = "a"})).kvs.at(0).value, "new");
  EXPECT_TRUE(Must(Range({.keys = "a", .revision = floor})).kvs.empty());
}

TEST_F(CompactionTest, TakesBoundedStepsAndResumesAfterReopening) {
  Fill("k", 1500);
  Fill("k", 1500);
  Delete(KeyRange::Prefix("k"));
  const Revision floor = Put("kept");
  Compact(floor);
  int steps = 1;
  for (; !SubmitStep(); ++steps) {
    Reopen();
    ASSERT_FALSE(IsPhysicallyCompacted(state()));
    ASSERT_EQ(Must(Range({.keys = KeyRange::All(), .revision = floor})).kvs.size(), 1);
  }
  EXPECT_EQ(steps, 5);  // 4,501 changes, at 1,024 a step.
  EXPECT_THAT(Entries(), ElementsAre(1, 1, 0));
}

TEST_F(CompactionTest, TheFloorMayRiseInTheMiddleOfASweep) {
  Fill("k", 1500);
  Compact(Delete(KeyRange::Prefix("k")));
  ASSERT_FALSE(SubmitStep());
  ASSERT_FALSE(SubmitStep());
  Compact(Fill("k", 10));
  CompactPhysically();
  EXPECT_THAT(Entries(), ElementsAre(10, 10, 0));
  EXPECT_EQ(state().live_keys, 10);
}

}  // namespace
}  // namespace skiff
