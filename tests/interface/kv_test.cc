// What every Kv must do.

#include <thread>

#include "fixture.h"

namespace skiff {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::Not;

auto HasValue(const std::string& value) { return Field(&KeyValue::value, value); }

TEST_P(Interface, KeysAndValuesAreAnyBytes) {
  const std::string key = Key(std::string("a\0\xff", 3));
  const std::string value("\0\x80", 2);
  EXPECT_EQ(Must(kv().Get(key)), std::nullopt);
  const Revision created = Must(kv().Put(key, "first")).revision;
  const PutResponse second = Must(kv().Put({.key = key, .value = value, .prev_kv = true}));
  EXPECT_EQ(second.prev_kv, (KeyValue{key, "first", created, created, 1}));
  EXPECT_EQ(Must(kv().Get(key)), (KeyValue{key, value, created, second.revision, 2}));
  EXPECT_THAT(Must(kv().Range({.keys = key, .revision = created})).kvs,
              ElementsAre(HasValue("first")));

  const DeleteResponse gone = Must(kv().DeleteRange({.keys = AllKeys(), .prev_kv = true}));
  EXPECT_EQ(gone.deleted, 1);
  EXPECT_THAT(gone.prev_kvs, ElementsAre(HasValue(value)));
  EXPECT_THAT(Must(kv().List(Key(""))), IsEmpty());
}

TEST_P(Interface, RangesFilterSortCutAndCountOnlyIfAsked) {
  std::vector<Revision> at;
  for (const char* name : {"c", "a", "d", "b"})
    at.push_back(Must(kv().Put(Key(name), name)).revision);

  const RangeResponse page = Must(kv().Range({.keys = AllKeys(), .limit = 2}));
  EXPECT_THAT(page.kvs, ElementsAre(HasValue("a"), HasValue("b")));
  EXPECT_TRUE(page.more);
  EXPECT_EQ(page.count, 0);
  EXPECT_EQ(Must(kv().Range({.keys = AllKeys(), .limit = 2, .count = true})).count, 4);
  EXPECT_EQ(Must(kv().Range({.keys = AllKeys(), .count_only = true})).count, 4);
  EXPECT_THAT(Must(kv().Range({.keys = Key("a"), .keys_only = true})).kvs,
              ElementsAre(HasValue("")));
  EXPECT_THAT(Must(kv().Range({.keys = AllKeys(),
                               .sort_order = SortOrder::kDescend,
                               .sort_target = SortTarget::kCreateRevision,
                               .min_mod_revision = at[1],
                               .max_create_revision = at[2]}))
                  .kvs,
              ElementsAre(HasValue("d"), HasValue("a")));
}

TEST_P(Interface, ATransactionRunsOneBranchInOneRevision) {
  const LeaseId lease = Must(kv().Grant(60s)).id;
  const Revision at = Must(kv().Put(Key("a"), "1", lease)).revision;
  const TxnResponse done = Must(kv().Txn({
      .when = {Compare::Value(Key("a"), Compare::kEqual, "1"),
               Compare::Version(Key("a"), Compare::kGreater, 0),
               Compare::CreateRevision(Key("a"), Compare::kLess, at + 1),
               Compare::ModRevision(Key("a"), Compare::kNotEqual, at - 1),
               Compare::Lease(Key("a"), Compare::kEqual, lease), Compare::Absent(Key("b"))},
      .then = {PutRequest{Key("b"), "2"}, DeleteRequest{Key("a")},
               TxnRequest{.when = {Compare::Absent(Key("a"))},
                          .otherwise = {RangeRequest{.keys = AllKeys()}}}},
  }));
  ASSERT_TRUE(done.succeeded);
  EXPECT_EQ(std::get<DeleteResponse>(done.responses.at(1)).deleted, 1);
  const auto& nested = std::get<TxnResponse>(done.responses.at(2));
  EXPECT_FALSE(nested.succeeded);
  EXPECT_EQ(std::get<RangeResponse>(nested.responses.at(0)),
            (RangeResponse{done.revision, {{Key("b"), "2", done.revision, done.revision, 1}}}));

  const TxnResponse refused =
      Must(kv().Txn({.when = {Compare::Absent(Key("b"))}, .then = {PutRequest{Key("b"), "3"}}}));
  EXPECT_FALSE(refused.succeeded);
  EXPECT_THAT(refused.responses, IsEmpty());
}

TEST_P(Interface, RefusalsHaveNames) {
  EXPECT_ERROR(kv().Put("", "v"), kEmptyKey);
  EXPECT_ERROR(kv().Put(Key("a"), "v", LeaseId(404)), kLeaseNotFound);
  EXPECT_ERROR(kv().Put({.key = Key("a"), .ignore_value = true}), kKeyNotFound);
  EXPECT_ERROR(kv().Put(Key("a"), std::string(1600 << 10, 'v')), kRequestTooLarge);
  EXPECT_ERROR(kv().Put(Key("a"), std::string(3 << 20, 'v')), kRequestTooLarge);
  EXPECT_ERROR(kv().Range({.keys = Key("a"), .revision = Revision(1LL << 40)}), kFutureRevision);
  EXPECT_ERROR(kv().Txn({.then = {PutRequest{Key("a")}, PutRequest{Key("a")}}}), kDuplicateKey);
  EXPECT_ERROR(kv().Txn({.then = std::vector<Op>(129, RangeRequest{Key("a")})}), kTooManyOps);
  EXPECT_ERROR(kv().Watch({.keys = KeyRange::Between(Key("b"), Key("a"))}), kEmptyWatchRange);
  EXPECT_ERROR(kv().Grant(9'000'000'001s), kLeaseTtlTooLarge);
  EXPECT_THAT(Must(kv().List(Key(""))), IsEmpty());
}

TEST_P(Interface, ALeaseHoldsItsKeysUntilItEnds) {
  const LeaseResponse lease = Must(kv().Grant(60s));
  EXPECT_EQ(lease.ttl, 60s);
  EXPECT_ERROR(kv().Grant(60s, lease.id), kLeaseExists);
  for (const char* name : {"b", "a"}) ASSERT_OK(kv().Put(Key(name), "v", lease.id));
  EXPECT_EQ(Must(kv().KeepAlive(lease.id)).ttl, 60s);
  const TimeToLiveResponse left = Must(kv().TimeToLive(lease.id, /*with_keys=*/true));
  EXPECT_EQ(left.granted, 60s);
  EXPECT_GT(left.remaining, 0s);
  EXPECT_THAT(left.keys, ElementsAre(Key("a"), Key("b")));
  EXPECT_THAT(Must(kv().Leases()), Contains(lease.id));

  ASSERT_OK(kv().Revoke(lease.id));
  EXPECT_THAT(Must(kv().List(Key(""))), IsEmpty());
  EXPECT_THAT(Must(kv().Leases()), Not(Contains(lease.id)));
  EXPECT_ERROR(kv().KeepAlive(lease.id), kLeaseNotFound);
  EXPECT_ERROR(kv().TimeToLive(lease.id), kLeaseNotFound);
  EXPECT_ERROR(kv().Revoke(lease.id), kLeaseNotFound);
}

TEST_P(Interface, AWatchGivesHistoryAndThenWhatHappens) {
  const Revision first = Must(kv().Put(Key("a"), "1")).revision;
  const auto all = Must(kv().Watch({.keys = AllKeys(), .start_revision = first, .prev_kv = true}));
  const auto deletions = Must(kv().Watch({.keys = AllKeys(), .no_put = true}));
  const Revision second = Must(kv().Put(Key("a"), "2")).revision;
  const Revision third = Must(kv().Delete(Key("a"))).revision;

  const KeyValue one{Key("a"), "1", first, first, 1};
  const KeyValue two{Key("a"), "2", first, second, 2};
  const KeyValue gone{.key = Key("a"), .mod_revision = third};
  EXPECT_THAT(Take(*all, 3), ElementsAre(Event{.kv = one}, Event{.kv = two, .prev_kv = one},
                                         Event{Event::Type::kDelete, gone, two}));
  EXPECT_THAT(Take(*deletions, 1), ElementsAre(Event{Event::Type::kDelete, gone}));
}

TEST_P(Interface, AQuietWatchTimesOutReportsProgressAndGoesOn) {
  const auto watcher = Must(kv().Watch({.keys = Key("a")}));
  const Revision now = Must(kv().Put(Key("other"), "v")).revision;
  EXPECT_CODE(watcher->Next(0s), kDeadlineExceeded);
  EXPECT_CODE(watcher->Next(10ms), kDeadlineExceeded);
  watcher->RequestProgress();
  const WatchResponse progress = Must(watcher->Next(kTimeout));
  EXPECT_GE(progress.revision, now);
  EXPECT_THAT(progress.events, IsEmpty());
  ASSERT_OK(kv().Put(Key("a"), "v"));
  EXPECT_EQ(Take(*watcher, 1).size(), 1);
}

TEST_P(Interface, CancelEndsAWatchFromAnotherThread) {
  const auto watcher = Must(kv().Watch({.keys = Key("a")}));
  std::jthread waiter([&] { EXPECT_CODE(watcher->Next(), kCancelled); });
  watcher->Cancel();
  waiter.join();
  EXPECT_CODE(watcher->Next(), kCancelled);
}

TEST_P(Interface, CompactionEndsReadsAndWatchesBeforeIt) {
  const Revision old = Must(kv().Put(Key("a"), "1")).revision;
  const Revision floor = Must(kv().Put(Key("a"), "2")).revision;
  EXPECT_GE(Must(kv().Compact({floor})), floor);
  EXPECT_ERROR(kv().Compact({floor}), kCompacted);
  EXPECT_ERROR(kv().Range({.keys = Key("a"), .revision = old}), kCompacted);
  const auto watcher = Must(kv().Watch({.keys = Key("a"), .start_revision = old}));
  for (int i = 0; i < 2; ++i) EXPECT_ERROR(watcher->Next(kTimeout), kCompacted);
}

TEST_P(Interface, TimeIsCalendarTime) {
  const Timestamp before = Clock::System().WallTime();
  const Timestamp now = Must(kv().Time()).now;
  EXPECT_GT(now, before - 1min);
  EXPECT_LT(now, Clock::System().WallTime() + 1min);
}

}  // namespace
}  // namespace skiff
