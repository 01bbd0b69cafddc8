// The caches against the disk: for views new and old, and for batches that are not synced yet, a
// read must give what RocksDB alone gives.

#include <deque>
#include <random>

#include "fixture.h"
#include "store/mvcc/range.h"
#include "store/mvcc/txn.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;

constexpr int kKeys = 1200;  // Enough for pages to split and merge.
constexpr LeaseId kLease{7};

class CachedTablesTest : public StoreFixture, public testing::WithParamInterface<int64_t> {
 protected:
  struct Views {
    std::shared_ptr<const ReadView> cached;
    std::unique_ptr<Tables> disk;
  };

  CachedTablesTest() {
    options_.cache_bytes = GetParam();
    Reopen();
    Commit([](Batch& batch) { return batch.GrantLease({kLease, 10s}); });
  }

  int Below(int bound) { return static_cast<int>(random_() % bound); }

  KeyRange AnyKeys() {
    const int first = Below(kKeys);
    if (Below(3) == 0) return Key("k", first);
    if (Below(8) == 0) return KeyRange::All();
    return KeyRange::Between(Key("k", first), Key("k", first + Below(Below(2) == 0 ? 20 : 500)));
  }

  RangeRequest AnyRead(const StoreState& state) {
    const int64_t kept = state.revision.value - std::max<int64_t>(state.compacted.value, 1);
    return {.keys = AnyKeys(),
            .limit = Below(2) * Below(150),
            .revision = Below(2) == 0 ? Revision() : state.revision - Below(kept + 1),
            .sort_order = Below(3) == 0 ? SortOrder::kDescend : SortOrder::kNone,
            .keys_only = Below(2) == 0,
            .count = Below(2) == 0,
            .count_only = Below(5) == 0};
  }

  void AnyWrite(Batch& batch) {
    Must(batch.Apply([&]() -> absl::Status {
      const int dice = Below(20);
      if (dice < 5) return Execute(batch, DeleteRequest{AnyKeys()}).status();
      if (dice == 5) batch.Compact(batch.revision() - Below(10)).IgnoreError();
      if (dice == 6) return batch.CompactPhysically().status();
      for (int key = Below(kKeys), left = Below(2) == 0 ? 1 : Below(200); left > 0; --left) {
        key += 1 + Below(3);
        SKIFF_TRY(Execute(batch, PutRequest{Key("k", key), std::string(Below(40), 'v'),
                                            Below(2) == 0 ? kLease : LeaseId()}));
      }
      return absl::OkStatus();
    }));
  }

  void Compare(const Views& views) {
    const RangeRequest request = AnyRead(views.cached->state);
    Reader cached = views.cached->reader();
    Reader disk(*views.disk, views.cached->state);
    ASSERT_TRUE(Must(ExecuteRange(cached, request)) == Must(ExecuteRange(disk, request)));
    const std::string from = Key("k", Below(kKeys));
    ASSERT_EQ(Must(cached.KeysOf(kLease, from, 50)), Must(disk.KeysOf(kLease, from, 50)));
  }

  void Publish(const SealedBatch& batch) {
    store_->Publish(batch, Must(store_->Write(batch)));
    views_.push_back({store_->view(), store_->database()->Snapshot()});
    if (views_.size() > 12) views_.pop_front();
  }

  std::mt19937 random_{1};
  std::deque<Views> views_;
};

TEST_P(CachedTablesTest, EveryViewReadsAsTheDiskDoes) {
  for (int step = 0; step < 400; ++step) {
    SCOPED_TRACE(step);
    if (step % 50 == 49) {
      views_.clear();
      Reopen();
    }
    Batch batch = store_->NewBatch();
    AnyWrite(batch);
    Publish(std::move(batch).Seal());
    for (int read = 0; read < 4; ++read) {
      ASSERT_NO_FATAL_FAILURE(
          Compare(read % 2 == 0 ? views_[Below(std::ssize(views_))] : views_.back()));
    }
    ASSERT_LE(store_->stats().cache_bytes, GetParam());
  }
}

TEST_P(CachedTablesTest, ABatchReadsTheSameWhetherOrNotTheOneBeforeIsPublished) {
  for (int step = 0; step < 150; ++step) {
    SCOPED_TRACE(step);
    Batch first = store_->NewBatch();
    AnyWrite(first);
    const SealedBatch sealed = std::move(first).Seal();
    Batch second = store_->NewBatch(&sealed);
    AnyWrite(second);

    const RangeRequest request = AnyRead(second.state());
    Reader reader = second.reader();
    const RangeResponse before = Must(ExecuteRange(reader, request));
    Publish(sealed);
    ASSERT_TRUE(Must(ExecuteRange(reader, request)) == before);
    Publish(std::move(second).Seal());
    Reader disk(*views_.back().disk, views_.back().cached->state);
    ASSERT_TRUE(Must(ExecuteRange(disk, request)) == before);
  }
}

INSTANTIATE_TEST_SUITE_P(CacheBytes, CachedTablesTest, testing::Values(1, 64 << 10, 64 << 20),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace skiff
