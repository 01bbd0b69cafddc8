// WithPrefix() and WithLimits().

#include <skiff/lock.h>
#include <skiff/snowflake.h>

#include <filesystem>
#include <functional>
#include <future>
#include <unordered_set>

#include "fixture.h"

namespace skiff {
namespace {

using std::chrono::steady_clock;
using testing::ElementsAre;

TEST_P(Interface, APrefixViewHasOnlyItsOwnKeys) {
  for (const char* outside : {"a", "b/", "b0", "c"}) ASSERT_OK(kv().Put(Key(outside), "outside"));
  const auto view = WithPrefix(*View(), "b/");
  const auto watcher = Must(view->Watch({.keys = KeyRange::All(), .prev_kv = true}));
  const LeaseId lease = Must(view->Grant(60s)).id;
  ASSERT_OK(kv().Put(Key("c"), "outside", lease));
  ASSERT_OK(view->Put("x", "1", lease));
  ASSERT_OK(view->Put("\xff", "1"));
  EXPECT_EQ(ValueOf(kv(), Key("b/x")), "1");
  EXPECT_THAT(KeysOf(Must(view->List(""))), ElementsAre("x", "\xff"));
  EXPECT_THAT(KeysOf(Must(view->Range({KeyRange::Between("a", "y")})).kvs), ElementsAre("x"));
  EXPECT_THAT(Must(view->TimeToLive(lease, true)).keys, ElementsAre("x"));
  EXPECT_EQ(Must(view->Put({.key = "x", .value = "2", .prev_kv = true})).prev_kv.value().key, "x");
  EXPECT_ERROR(view->Put("", "v"), kEmptyKey);
  EXPECT_ERROR(view->Delete(""), kEmptyKey);

  const TxnRequest inner{.when = {Compare::Absent("x")},
                         .otherwise = {DeleteRequest{KeyRange::All(), /*prev_kv=*/true}}};
  const TxnResponse outer = Must(view->Txn({.when = {Compare::Absent("a")}, .then = {inner}}));
  const OpResponse& deleted = std::get<TxnResponse>(outer.responses.at(0)).responses.at(0);
  EXPECT_THAT(KeysOf(std::get<DeleteResponse>(deleted).prev_kvs), ElementsAre("x", "\xff"));
  EXPECT_THAT(KeysOf(Must(View()->List(""))), ElementsAre("a", "b/", "b0", "c"));

  const std::vector<Event> events = Take(*watcher, 5);
  EXPECT_EQ(events[0].kv.key, "x");
  EXPECT_EQ(events[4].prev_kv.value().key, "\xff");
}

TEST_P(Interface, ViewsHaveLocksAndMachineIdsOfTheirOwn) {
  const auto one = WithPrefix(*View(), "one/");
  const auto lock = Must(Lock::Acquire(*one, "lock"));
  EXPECT_TRUE(Must(one->Txn({.when = {lock->IsHeld()}})).succeeded);
  EXPECT_OK(Lock::Acquire(*WithPrefix(*View(), "two/"), "lock", {.timeout = 10s}));
  EXPECT_CODE(Lock::Acquire(kv(), Key("one/lock"), {.timeout = 0s}), kDeadlineExceeded);
  const Election on_a_view_that_has_gone(*WithPrefix(*View(), "one/"), "lock");
  EXPECT_TRUE(Must(on_a_view_that_has_gone.Leader()).has_value());
  EXPECT_OK(Must(Snowflake::Start(*one, "ids"))->Next());
}

TEST_P(Interface, ACallThatIsPastItsLimitsIsNotMade) {
  std::stop_source stop;
  const auto view = WithLimits(*View(), {steady_clock::now() + kTimeout, stop.get_token()});
  ASSERT_OK(view->Put("a", "1"));
  const auto watcher = Must(view->Watch({.keys = "a"}));
  auto waiting = std::async([&] { return watcher->Next(); });
  stop.request_stop();
  EXPECT_CODE(waiting.get(), kCancelled);
  EXPECT_CODE(view->Put("a", "2"), kCancelled);
  EXPECT_CODE(WithLimits(*View(), {steady_clock::now()})->Put("a", "3"), kDeadlineExceeded);
  EXPECT_EQ(ValueOf(*View(), "a"), "1");
}

TEST_P(Interface, LimitsApplyToTheWaitForALockAndNotToHoldingIt) {
  std::stop_source stop;
  const auto lock = Must(Lock::Acquire(*WithLimits(*View(), {.stop = stop.get_token()}), "lock"));
  EXPECT_CODE(Lock::Acquire(*WithLimits(*View(), {steady_clock::now() + 50ms}), "lock"),
              kDeadlineExceeded);
  stop.request_stop();
  EXPECT_OK(lock->Release());
}

TEST_P(Interface, StringViewsServeAsKeysAndIdsCanBeHashed) {
  const auto view = View();
  const std::string_view key = "key";
  const LeaseId lease = Must(view->Grant(60s)).id;
  ASSERT_OK(view->Put(key, "literal"));
  ASSERT_OK(view->Put("other", key, lease));
  ASSERT_OK(view->Put(key, std::string_view("a\0b", 3)));
  EXPECT_EQ(Must(view->Get(key)).value().value.size(), 3);
  EXPECT_EQ(Must(view->List(key)).size(), 1);
  EXPECT_OK(std::bind_front(&Kv::Get, view.get())(std::filesystem::path("other")));
  EXPECT_OK(view->Get({key.begin(), key.end()}));
  EXPECT_EQ(std::unordered_set({lease, lease, LeaseId()}).size(), 2);
}

}  // namespace
}  // namespace skiff
