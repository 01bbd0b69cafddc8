// What the caches save, as RocksDB counts it.

#include "fixture.h"
#include "store/mvcc/txn.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;

class CacheCostTest : public StoreFixture {
 protected:
  // Of the second time that the request is made.
  ReadCost RepeatedCost(const RangeRequest& request, int64_t max_keys = 10) const {
    Must(Range(request));
    return Measure([&] { Must(Range(request, {.keys = max_keys})); });
  }

  const KeyRange prefix_ = KeyRange::Prefix("k");
};

TEST_F(CacheCostTest, AWarmKeyIsReadAndReplacedWithoutTheDisk) {
  Fill("k", 1000);
  Reopen();
  EXPECT_EQ(RepeatedCost({.keys = Key("k", 500)}).bytes, 0);
  EXPECT_EQ(Measure([&] { Put(Key("k", 501)); }).bytes, 0);
  EXPECT_EQ(Measure([&] { Put(Key("k", 501) + "/new"); }).bytes, 0);
  EXPECT_EQ(Measure([&] { Must(Range({.keys = Key("k", 501)})); }).bytes, 0);
}

TEST_F(CacheCostTest, ACountTakesOneStepForEachCachedPage) {
  Fill("k", 5000);
  Reopen();
  EXPECT_EQ(RepeatedCost({.keys = prefix_, .count_only = true}, 50).bytes, 0);
  Put(Key("k", 7) + "/new");
  const RangeRequest page{.keys = prefix_, .limit = 5, .count = true};
  EXPECT_TRUE(ExceededLimit(Range(page, {.keys = 20}).status()));
  EXPECT_EQ(Must(Range(page, {.keys = 50})).count, 5001);
}

TEST_F(CacheCostTest, DeadKeysCostNothingAtEitherEnd) {
  Fill("k", 5000);
  Delete(KeyRange::Between("k", Key("k", 2500)));
  Delete(KeyRange::Between(Key("k", 2501), "l"));
  for (int life = 0; life < 2; ++life, Reopen()) {
    for (const SortOrder order : {SortOrder::kAscend, SortOrder::kDescend}) {
      EXPECT_EQ(RepeatedCost({.keys = prefix_, .limit = 1, .sort_order = order}).bytes, 0);
    }
  }
}

TEST_F(CacheCostTest, DeadKeysAreCachedEvenIfWritesOvertakeTheScan) {
  options_.cache_bytes = 1 << 20;
  Fill("k", 5000);
  Delete(KeyRange::Between("k", Key("k", 4999)));
  Reopen();
  const std::shared_ptr<const ReadView> view = store_->view();
  ASSERT_OK(view->reader().ForEachKey(prefix_, view->state.revision,
                                      [&](std::string_view, const Version&) {
                                        Fill("z", 5000);  // More than the journal holds.
                                        return ScanControl::kContinue;
                                      }));
  EXPECT_OK(Range({.keys = prefix_}, {.keys = 1024}));
}

TEST_F(CacheCostTest, AQueueNeverGoesBackToTheDisk) {
  Put(Key("k", 0));
  Must(Range({.keys = prefix_}));
  const ReadCost cost = Measure([&] {
    for (int i = 1; i < 2000; ++i) {
      Put(Key("k", i));
      Delete(Must(Range({.keys = prefix_, .limit = 1}, {.keys = 2})).kvs.at(0).key);
    }
  });
  EXPECT_EQ(cost.bytes, 0);
  EXPECT_LT(store_->stats().cache_bytes, 2 << 20);
}

TEST_F(CacheCostTest, ALeaseForgetsTheKeysThatItOnceHeld) {
  const LeaseId id(1);
  Commit([&](Batch& batch) { return batch.GrantLease({id, 10s}); });
  std::vector<Op> puts(5000);
  for (int i = 0; i < 5000; ++i) puts[i] = PutRequest{Key("k", i), "", id};
  Write(puts);
  Delete(prefix_);
  const auto first_key = [&] { return Must(store_->view()->reader().FirstKeyOf(id, "")); };
  EXPECT_EQ(first_key(), std::nullopt);
  Write({PutRequest{"z", "", id}});
  EXPECT_EQ(Measure([&] { EXPECT_EQ(first_key(), "z"); }).deletions, 0);
}

TEST_F(CacheCostTest, ALookUpDoesNotReadAheadThroughCompactedKeys) {
  Fill("k", 5000);
  Delete(prefix_);
  Compact(Put("a"));
  CompactPhysically();
  Reopen();
  EXPECT_LT(Measure([&] { Must(Range({.keys = "k"})); }).deletions, 2 * RowCache::kPageRows);
}

}  // namespace
}  // namespace skiff
