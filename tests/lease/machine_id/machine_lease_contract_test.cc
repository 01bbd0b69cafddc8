// What the manager and any store promise together.

#include <skiff/machine_lease_manager.h>

#include <latch>
#include <set>
#include <thread>
#include <vector>

#include "machine_id/machine_fixture.h"
#include "machine_id/memory_machine_lease_store.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class MachineContract : public MachineFixture, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Memory") {
      store_ = std::make_unique<MemoryMachineLeaseStore>(clock_);
    } else {
      OpenNode();
    }
  }

  // Starts 64 acquisitions of 32 ids at once.
  std::vector<absl::StatusOr<MachineLease>> Race(const std::string& name, bool share_name = false) {
    std::vector<absl::StatusOr<MachineLease>> results(64);
    std::latch ready(64);
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      threads.emplace_back([&, i] {
        ready.arrive_and_wait();
        results[i] = TryAcquire(share_name ? name : name + std::to_string(i), 5);
      });
    }
    threads.clear();
    return results;
  }

  void ExpectRaceHas32Winners(const std::string& name) {
    std::set<int> ids;
    int overflows = 0;
    for (const absl::StatusOr<MachineLease>& result : Race(name)) {
      if (result.ok()) {
        EXPECT_TRUE(ids.insert(result->machine_id).second);
        EXPECT_LT(result->machine_id, 32);
        EXPECT_EQ(Must(manager().Find(kSpace, result->instance.name)), *result);
      } else {
        EXPECT_ERROR(result, kMachineIdOverflow);
        ++overflows;
      }
    }
    EXPECT_EQ(ids.size(), 32);
    EXPECT_EQ(overflows, 32);
  }
};

INSTANTIATE_TEST_SUITE_P(Stores, MachineContract, testing::Values("Memory", "Node"),
                         [](const auto& test) { return test.param; });

TEST_P(MachineContract, ManagerGivesItsStore) { EXPECT_EQ(&manager().store(), store_.get()); }

TEST_P(MachineContract, NewIdsCountUpWithNoWatermark) {
  for (int id = 0; id < 4; ++id) {
    const std::string name = "web-" + std::to_string(id);
    const MachineLease lease = Acquire(name, 2);
    EXPECT_EQ(lease, (MachineLease{.name_space = kSpace,
                                   .instance = {name},
                                   .machine_id = id,
                                   .renewed_at = Now(),
                                   .version = lease.version}));
  }
}

TEST_P(MachineContract, OrderIsOwnThenReleasedThenNewThenExpired) {
  const MachineLease expired = Acquire("expired", 2);
  const MachineLease released = Acquire("released", 2);
  clock_.Advance(1s);
  const MachineLease own = Acquire("own", 2);
  Release(released);
  clock_.Advance(kGuard);

  EXPECT_EQ(Acquire("own", 2).machine_id, own.machine_id);
  EXPECT_EQ(Acquire("a", 2).machine_id, released.machine_id);
  EXPECT_EQ(Acquire("b", 2).machine_id, 3);
  EXPECT_EQ(Acquire("c", 2).machine_id, expired.machine_id);
  EXPECT_ERROR(TryAcquire("d", 2), kMachineIdOverflow);
}

TEST_P(MachineContract, LeaseExpiresExactlyAtTheClaimantsSafeGuard) {
  Acquire("a");
  Acquire("b");
  clock_.Advance(kGuard - 1ms);
  EXPECT_ERROR(TryAcquire("c"), kMachineIdOverflow);
  clock_.Advance(1ms);
  EXPECT_ERROR(manager().Acquire(kSpace, {"c"}, 1, kGuard + 1ms), kMachineIdOverflow);
  EXPECT_OK(TryAcquire("c"));
}

TEST_P(MachineContract, StableInstanceTakesNoExpiredLease) {
  Acquire("a");
  const MachineLease b = Acquire("b");
  clock_.Advance(2 * kGuard);
  EXPECT_ERROR(manager().Acquire(kSpace, {"db", true}, 1, kGuard), kMachineIdOverflow);
  Release(b);
  EXPECT_EQ(AcquireStable("db").machine_id, b.machine_id);
}

TEST_P(MachineContract, NothingExpiresUnderTheForeverSafeGuard) {
  Acquire("a");
  Acquire("b");
  clock_.Advance(24h * 3650);
  constexpr auto kForever = MachineLeaseManager::kForever;
  EXPECT_ERROR(manager().Acquire(kSpace, {"c"}, 1, kForever), kMachineIdOverflow);
  EXPECT_ERROR(manager().Acquire(kSpace, {"c"}, 1, kForever - 1ms), kMachineIdOverflow);
}

TEST_P(MachineContract, OverflowsWhenEveryOwnerIsLiveOrStable) {
  AcquireStable("db");
  clock_.Advance(2 * kGuard);
  Acquire("live");
  const absl::Status status = TryAcquire("late").status();
  EXPECT_ERROR(status, kMachineIdOverflow);
  EXPECT_THAT(std::string(status.message()), HasSubstr(kSpace));
}

TEST_P(MachineContract, TimesComeFromTheServerAndIgnoreWallClockSteps) {
  const MachineLease a = Acquire("a");
  Acquire("b");
  clock_.StepWall(1h);
  EXPECT_ERROR(TryAcquire("c"), kMachineIdOverflow);
  clock_.StepWall(-2h);
  clock_.Advance(5s);
  EXPECT_EQ(Renew(a).renewed_at, a.renewed_at + 5s);
}

TEST_P(MachineContract, HostThatRunsAheadOnlyDelaysTheNextOwner) {
  const Timestamp ahead = Now() + 1h;
  Release(Acquire("a"), ahead);
  const MachineLease next = Acquire("b");
  EXPECT_EQ(next.machine_id, 0);
  EXPECT_EQ(next.watermark, ahead);
  EXPECT_EQ(next.renewed_at, Now());
}

TEST_P(MachineContract, ReclaimTakesBackAHeldLeaseEvenIfExpired) {
  const MachineLease before = Acquire("a");
  clock_.Advance(2 * kGuard);
  const MachineLease after = Must(manager().Reclaim(kSpace, "a")).value();
  EXPECT_EQ(after.machine_id, before.machine_id);
  EXPECT_EQ(after.watermark, before.renewed_at);
  EXPECT_EQ(after.renewed_at, Now());
  EXPECT_EQ(Must(manager().Renew(before)), std::nullopt);
}

TEST_P(MachineContract, ExpiredRecordStaysAndGoesBackToItsOwner) {
  const MachineLease before = Acquire("a");
  clock_.Advance(24h);
  EXPECT_THAT(Must(manager().List(kSpace)), ElementsAre(before));
  EXPECT_EQ(Acquire("a").machine_id, before.machine_id);
}

TEST_P(MachineContract, ReclaimIsEmptyIfNeverHeldOrReleased) {
  EXPECT_EQ(Must(manager().Reclaim(kSpace, "a")), std::nullopt);
  Release(Acquire("a"));
  EXPECT_EQ(Must(manager().Reclaim(kSpace, "a")), std::nullopt);
}

TEST_P(MachineContract, TakeoverFencesTheOldHolderAndItsLateCallsChangeNothing) {
  const MachineLease old = Acquire("old");
  AcquireStable("db");
  clock_.Advance(kGuard);
  const MachineLease taken = Acquire("new");
  ASSERT_EQ(taken.machine_id, old.machine_id);
  EXPECT_EQ(taken.watermark, old.renewed_at);

  EXPECT_EQ(Must(manager().Reclaim(kSpace, "old")), std::nullopt);
  EXPECT_EQ(Must(manager().Renew(old)), std::nullopt);
  EXPECT_FALSE(Must(manager().Release(old, Now() + 1h)));
  EXPECT_EQ(Must(manager().Evict(kSpace, "old")), std::nullopt);
  EXPECT_EQ(Must(manager().Find(kSpace, "new")), taken);
}

TEST_P(MachineContract, SecondHolderOfANameFencesTheFirst) {
  const MachineLease first = Acquire("10.0.0.1:1");
  const MachineLease second = Acquire("10.0.0.1:1");
  EXPECT_EQ(second.machine_id, first.machine_id);
  EXPECT_EQ(Must(manager().Renew(first)), std::nullopt);
  EXPECT_TRUE(Must(manager().Renew(second)));
}

TEST_P(MachineContract, RenewMovesOnlyTheTimeAndTheVersion) {
  Acquire("a");
  MachineLease expected = Acquire("a");
  clock_.Advance(2 * kGuard);
  const MachineLease renewed = Renew(expected);
  EXPECT_NE(renewed.version, expected.version);
  expected.version = renewed.version;
  expected.renewed_at = Now();
  EXPECT_EQ(renewed, expected);
}

TEST_P(MachineContract, ReleasedLeaseCannotBeRenewedOrReleased) {
  for (const MachineLease& lease : {Acquire("a"), AcquireStable("db")}) {
    const MachineLease released = Must(store_->Release(lease, Now())).value();
    for (const MachineLease& copy : {lease, released}) {
      EXPECT_EQ(Must(manager().Renew(copy)), std::nullopt);
      EXPECT_FALSE(Must(manager().Release(copy, Now())));
    }
  }
}

TEST_P(MachineContract, EveryWriteGivesANewVersion) {
  std::set<int64_t> versions;
  for (int round = 0; round < 10; ++round) {
    const MachineLease acquired = Acquire("a");
    const MachineLease renewed = Renew(acquired);
    versions.insert(
        {acquired.version, renewed.version, Must(store_->Release(renewed, Now())).value().version});
  }
  EXPECT_EQ(versions.size(), 30);
  EXPECT_GT(*versions.begin(), 0);
  EXPECT_LT(*versions.rbegin(), int64_t{1} << 53);
}

TEST_P(MachineContract, StableInstanceKeepsItsIdThroughRelease) {
  const MachineLease db = AcquireStable("db");
  Release(db, Now() + 1s);
  EXPECT_EQ(Must(manager().Reclaim(kSpace, "db")), std::nullopt);
  EXPECT_EQ(Must(manager().Find(kSpace, "db")), std::nullopt);
  clock_.Advance(2 * kGuard);
  EXPECT_NE(Acquire("a").machine_id, db.machine_id);
  EXPECT_ERROR(TryAcquire("b"), kMachineIdOverflow);

  const MachineLease again = AcquireStable("db");
  EXPECT_EQ(again.machine_id, db.machine_id);
  EXPECT_EQ(again.watermark, db.renewed_at + 1s);
  EXPECT_TRUE(Must(manager().Reclaim(kSpace, "db")).value().instance.stable);
}

TEST_P(MachineContract, EvictionFreesAStableIdAndKeepsItsWatermark) {
  const Timestamp watermark = Now() + 1h;
  Release(AcquireStable("retired"), watermark);
  const MachineLease running = Renew(AcquireStable("running"), watermark + 1h);
  EXPECT_EQ(Must(manager().Evict(kSpace, "retired")).value().watermark, watermark);
  EXPECT_TRUE(Must(manager().Evict(kSpace, "running")));
  EXPECT_EQ(Must(manager().Renew(running)), std::nullopt);
  EXPECT_EQ(Acquire("a").watermark, watermark);
  EXPECT_EQ(Acquire("b").watermark, watermark + 1h);
}

TEST_P(MachineContract, WatermarkNeverFalls) {
  const Timestamp high = Now() + 60s;
  Release(Acquire("a"), high);
  Release(Acquire("a"), Now());
  EXPECT_EQ(Renew(Acquire("b")).watermark, high);
}

TEST_P(MachineContract, EveryClaimRaisesTheWatermarkToTheReservation) {
  const Timestamp start = Now();
  EXPECT_EQ(Must(manager().Acquire(kSpace, {"a"}, 1, kGuard, start + 1h)).watermark, Timestamp());
  EXPECT_EQ(Must(manager().Reclaim(kSpace, "a", start + 2h)).value().watermark, start + 1h);
  const MachineLease own = Acquire("a");
  EXPECT_EQ(own.watermark, start + 2h);
  EXPECT_EQ(Renew(Renew(own, start + 3h), start).reserved_until, start + 3h);

  AcquireStable("db");
  clock_.Advance(kGuard);
  const MachineLease taken = Acquire("b");
  EXPECT_EQ(taken.watermark, start + 3h);
  EXPECT_EQ(taken.reserved_until, Timestamp());
}

TEST_P(MachineContract, OnlyATrueWatermarkEndsTheReservation) {
  const Timestamp start = Now();
  Release(Renew(Acquire("a"), start + 1h), start + 1s);
  const MachineLease b = Renew(Acquire("b"), start + 1h);
  EXPECT_EQ(b.watermark, start + 1s);

  clock_.Advance(5s);
  EXPECT_EQ(Must(store_->Release(b, std::nullopt)).value().watermark, Now());
  EXPECT_EQ(Acquire("c").watermark, start + 1h);
}

TEST_P(MachineContract, NarrowerClaimsNeverGetAnIdOutOfRange) {
  std::vector<MachineLease> held;
  for (const char* name : {"a", "b", "c", "d"}) held.push_back(Acquire(name, 2));
  Release(held[3]);
  clock_.Advance(kGuard);
  held[0] = Renew(held[0]);
  held[1] = Renew(held[1]);
  EXPECT_ERROR(TryAcquire("e", 1), kMachineIdOverflow);

  // Ids in range are found behind those that are not.
  Release(held[1]);
  clock_.Advance(kGuard);
  EXPECT_EQ(Acquire("e", 1).machine_id, 1);
  EXPECT_EQ(Acquire("f", 1).machine_id, 0);
  EXPECT_EQ(Acquire("g", 2).machine_id, 3);
  EXPECT_EQ(Acquire("h", 2).machine_id, 2);
}

TEST_P(MachineContract, OwnerOfAnIdOutOfRangeGivesItUp) {
  const MachineLease a = Acquire("a", 2);
  Acquire("b", 2);
  const MachineLease wide = Renew(AcquireStable("db", 2), Now() + 1h);
  Release(a);
  EXPECT_EQ(AcquireStable("db", 1).machine_id, a.machine_id);
  EXPECT_EQ(Must(manager().Renew(wide)), std::nullopt);
  const MachineLease next = Acquire("c", 2);
  EXPECT_EQ(next.machine_id, wide.machine_id);
  EXPECT_EQ(next.watermark, wide.reserved_until);
}

TEST_P(MachineContract, AbandonedIdsComeBackAndRenewedOnesDoNot) {
  const auto acquire = [&](const char* name_space, int n) {
    return manager().Acquire(name_space, {std::to_string(n)}, 2, 2s);
  };
  std::vector<MachineLease> tended;
  for (int n = 0; n < 4; ++n) {
    tended.push_back(Must(acquire("tended", n)));
    EXPECT_OK(acquire("abandoned", n));
  }
  EXPECT_ERROR(acquire("tended", 4), kMachineIdOverflow);
  EXPECT_ERROR(acquire("abandoned", 4), kMachineIdOverflow);
  clock_.Advance(1s);
  for (const MachineLease& lease : tended) Renew(lease);
  clock_.Advance(1s);
  EXPECT_ERROR(acquire("tended", 4), kMachineIdOverflow);
  for (int n = 0; n < 4; ++n) EXPECT_EQ(Must(acquire("abandoned", 4 + n)).machine_id, n);
}

TEST_P(MachineContract, InstanceCannotClaimASecondId) {
  Acquire("a");
  const MachineClaim claim{kSpace, {"a"}, 1};
  EXPECT_CODE(store_->ClaimReleased(claim), kAborted);
  EXPECT_CODE(store_->ClaimNew(claim), kAborted);
  EXPECT_CODE(store_->ClaimExpired(claim, Now()), kAborted);
}

TEST_P(MachineContract, ListsRecordsInOrderOfId) {
  const MachineLease a = Acquire("z");
  const MachineLease b = Must(store_->Release(Acquire("y"), Now())).value();
  EXPECT_THAT(Must(manager().List(kSpace)), ElementsAre(a, b));
  EXPECT_THAT(Must(store_->List(kSpace, 0, 1)), ElementsAre(a));
  EXPECT_THAT(Must(store_->List(kSpace, 1, 5)), ElementsAre(b));
  EXPECT_THAT(Must(manager().List("unused")), ElementsAre());
}

TEST_P(MachineContract, NamesThatLookAlikeStayApart) {
  const std::vector<std::string> names = {
      "\"é\\", "a", "a%2Fid", "a-b", "a/", "a/id", std::string(255, 'x')};
  for (const std::string& name : names) {
    EXPECT_EQ(Must(manager().Acquire(name, {name}, 1, kGuard)).machine_id, 0);
  }
  for (const std::string& name : names) {
    EXPECT_THAT(Must(manager().List(name)), ElementsAre(Must(manager().Find(name, name)).value()));
  }
  std::vector<std::string> listed;
  for (std::string name; !(name = Must(store_->NextNamespace(name))).empty();) {
    listed.push_back(name);
  }
  EXPECT_THAT(listed, testing::UnorderedElementsAreArray(names));
}

TEST_P(MachineContract, BadArgumentsAreRefusedAndChangeNothing) {
  const MachineLease held = Acquire("a", 31);
  for (const std::string& name : std::vector<std::string>{
           "", std::string(256, 'x'), "a\nb", std::string(1, '\0'), "\xff", "\xc3", "\xc2\x9b"}) {
    EXPECT_CODE(manager().Acquire(name, {"a"}, 1, kGuard), kInvalidArgument);
    EXPECT_CODE(TryAcquire(name), kInvalidArgument);
    EXPECT_CODE(manager().Reclaim(kSpace, name), kInvalidArgument);
    EXPECT_CODE(manager().Evict(name, "a"), kInvalidArgument);
  }
  for (const int bits : {-1, 0, 32, 64}) EXPECT_CODE(TryAcquire("a", bits), kInvalidArgument);
  for (const auto guard : {0ms, -1ms}) {
    EXPECT_CODE(manager().Acquire(kSpace, {"a"}, 1, guard), kInvalidArgument);
  }
  for (const Timestamp time : {Timestamp(-1ms), Timestamp(Now().time_since_epoch() * 1000)}) {
    EXPECT_CODE(manager().Acquire(kSpace, {"a"}, 1, kGuard, time), kInvalidArgument);
    EXPECT_CODE(manager().Reclaim(kSpace, "a", time), kInvalidArgument);
    EXPECT_CODE(manager().Renew(held, time), kInvalidArgument);
    EXPECT_CODE(manager().Release(held, time), kInvalidArgument);
  }
  EXPECT_THAT(Must(manager().List(kSpace)), ElementsAre(held));
}

TEST_P(MachineContract, SixtyFourThreadsRaceForThirtyTwoIds) {
  ExpectRaceHas32Winners("new-");
  clock_.Advance(kGuard);
  ExpectRaceHas32Winners("expired-");
  for (const MachineLease& lease : Must(manager().List(kSpace))) Release(lease);
  ExpectRaceHas32Winners("released-");
}

TEST_P(MachineContract, ThreadsThatShareANameShareOneId) {
  for (const auto& result : Race("twin", /*share_name=*/true)) {
    EXPECT_EQ(Must(result).machine_id, 0);
  }
  EXPECT_EQ(Must(manager().List(kSpace)).size(), 1);
}

TEST(MachineLeaseManager, SeesAnIdReleasedWhileItLookedElsewhere) {
  struct Store : MemoryMachineLeaseStore {
    using MemoryMachineLeaseStore::MemoryMachineLeaseStore;
    Written ClaimExpired(const MachineClaim& claim, Timestamp cutoff) override {
      EXPECT_OK(Release(Must(Find("n", "b")).value(), std::nullopt));
      return MemoryMachineLeaseStore::ClaimExpired(claim, cutoff);
    }
  };
  const ManualClock clock;
  Store store(clock);
  MachineLeaseManager manager(store);
  for (const char* name : {"a", "b"}) ASSERT_OK(manager.Acquire("n", {name}, 1, 1s));
  EXPECT_EQ(Must(manager.Acquire("n", {"c"}, 1, 1s)).machine_id, 1);
}

TEST(MachineLeaseManager, RetriesLostRacesButNoOtherFailure) {
  struct Store : MemoryMachineLeaseStore {
    using MemoryMachineLeaseStore::MemoryMachineLeaseStore;
    Written ClaimNew(const MachineClaim& claim) override {
      if (failures-- > 0) return failure;
      return MemoryMachineLeaseStore::ClaimNew(claim);
    }
    absl::Status failure = absl::AbortedError("lost");
    int failures = 5;
  };
  const ManualClock clock;
  Store store(clock);
  EXPECT_OK(MachineLeaseManager(store).Acquire("n", {"a"}, 1, 1s));
  store.failure = MakeError(Error::kTooManyRequests);
  store.failures = 1;
  EXPECT_ERROR(MachineLeaseManager(store).Acquire("n", {"b"}, 1, 1s), kTooManyRequests);
}

TEST(MachineLeaseManager, ListsMoreThanOnePage) {
  const ManualClock clock;
  MemoryMachineLeaseStore store(clock);
  for (int n = 0; n < 2001; ++n) ASSERT_OK(store.ClaimNew({"n", {std::to_string(n)}, 11}));
  const std::vector<MachineLease> all = Must(MachineLeaseManager(store).List("n"));
  ASSERT_EQ(all.size(), 2001);
  EXPECT_EQ(all.back().machine_id, 2000);
}

}  // namespace
}  // namespace skiff
