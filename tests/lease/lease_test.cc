#include <skiff/lease.h>

#include <string>
#include <thread>
#include <vector>

#include "support/manual_clock.h"
#include "support/status.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;

template <typename Key>
concept Attachable = requires(Lease& lease, Key key) { lease.AttachKey(key); };

class LeaseTest : public testing::Test {
 protected:
  ManualClock clock_;
  std::unique_ptr<Lease> lease_ = Must(Lease::Create(LeaseId(7), 10s, clock_));
};

TEST_F(LeaseTest, StartsWithItsIdItsWholeTtlAndNoKeys) {
  EXPECT_EQ(lease_->id(), LeaseId(7));
  EXPECT_EQ(lease_->ttl(), 10s);
  EXPECT_EQ(lease_->RemainingTtl(), 10s);
  EXPECT_FALSE(lease_->IsExpired());
  EXPECT_TRUE(lease_->attached_keys().empty());
}

TEST_F(LeaseTest, IdMustBePositive) {
  EXPECT_OK(Lease::Create(LeaseId(1), 1s));
  EXPECT_CODE(Lease::Create(LeaseId(0), 1s), kInvalidArgument);
  EXPECT_CODE(Lease::Create(LeaseId(-1), 1s), kInvalidArgument);
}

TEST_F(LeaseTest, TtlMustBePositive) {
  EXPECT_CODE(Lease::Create(LeaseId(1), 0s), kInvalidArgument);
  EXPECT_CODE(Lease::Create(LeaseId(1), -1s), kInvalidArgument);
}

TEST_F(LeaseTest, TheLongestTtlDoesNotOverflow) {
  const auto lease = Must(Lease::Create(LeaseId(1), std::chrono::seconds::max(), clock_));
  clock_.Advance(std::chrono::years(1));
  lease->Renew();
  EXPECT_FALSE(lease->IsExpired());
  EXPECT_GT(lease->RemainingTtl(), std::chrono::years(200));
}

TEST_F(LeaseTest, ExpiresOnlyWhenItsTtlIsExceeded) {
  clock_.Advance(10s);
  EXPECT_FALSE(lease_->IsExpired());
  clock_.Advance(1ns);
  EXPECT_TRUE(lease_->IsExpired());
}

TEST_F(LeaseTest, RemainingTtlIsInWholeSeconds) {
  clock_.Advance(2500ms);
  EXPECT_EQ(lease_->RemainingTtl(), 7s);
}

TEST_F(LeaseTest, RemainingTtlIsNeverNegative) {
  clock_.Advance(1h);
  EXPECT_EQ(lease_->RemainingTtl(), 0s);
}

TEST_F(LeaseTest, RenewingRestartsTheOriginalTtl) {
  clock_.Advance(8s);
  lease_->Renew();
  lease_->Renew();
  EXPECT_EQ(lease_->RemainingTtl(), 10s);
  EXPECT_EQ(lease_->ttl(), 10s);
  clock_.Advance(10s);
  EXPECT_FALSE(lease_->IsExpired());
  clock_.Advance(1ns);
  EXPECT_TRUE(lease_->IsExpired());
}

TEST_F(LeaseTest, RenewingRestartsACountdownThatRanOut) {
  clock_.Advance(11s);
  lease_->Renew();
  EXPECT_FALSE(lease_->IsExpired());
}

TEST_F(LeaseTest, RenewingChangesOnlyTheRenewalTime) {
  const Timestamp start = clock_.WallTime();
  EXPECT_EQ(lease_->last_renewed_at(), start);
  lease_->AttachKey("a");
  clock_.Advance(3s);
  lease_->Renew();
  EXPECT_EQ(lease_->last_renewed_at(), start + 3s);
  EXPECT_EQ(lease_->created_at(), start);
  EXPECT_EQ(lease_->id(), LeaseId(7));
  EXPECT_TRUE(lease_->attached_keys().contains("a"));
}

TEST_F(LeaseTest, TheWallClockPlaysNoPartInExpiry) {
  clock_.StepWall(24h);
  EXPECT_EQ(lease_->RemainingTtl(), 10s);
  clock_.StepWall(-48h);
  clock_.Advance(11s);
  EXPECT_TRUE(lease_->IsExpired());
}

TEST_F(LeaseTest, AttachedKeysAreASetOfAnyBytes) {
  for (const std::string& key : {"b"s, "a\0\xff"s, "b"s, ""s}) lease_->AttachKey(key);
  EXPECT_THAT(lease_->attached_keys().ToVector(), ElementsAre("", "a\0\xff"s, "b"));
}

TEST_F(LeaseTest, ANullKeyCannotBeAttached) {
  EXPECT_TRUE(Attachable<const char*>);
  EXPECT_FALSE(Attachable<std::nullptr_t>);
}

TEST_F(LeaseTest, TheViewFollowsTheLeaseButCannotChangeIt) {
  const Lease::Keys view = lease_->attached_keys();
  lease_->AttachKey("a");
  view.ToVector().clear();
  EXPECT_TRUE(view.contains("a"));
  lease_->DetachKey("a");
  EXPECT_FALSE(view.contains("a"));
}

TEST_F(LeaseTest, AKeyMayBeAttachedToSeveralLeases) {
  const auto other = Must(Lease::Create(LeaseId(8), 10s, clock_));
  lease_->AttachKey("a");
  other->AttachKey("a");
  EXPECT_TRUE(lease_->attached_keys().contains("a"));
  lease_->DetachKey("a");
  EXPECT_TRUE(other->attached_keys().contains("a"));
}

TEST_F(LeaseTest, DetachingAnAbsentOrNullKeyDoesNothing) {
  lease_->AttachKey("");
  lease_->DetachKey("absent");
  lease_->DetachKey(nullptr);
  EXPECT_THAT(lease_->attached_keys().ToVector(), ElementsAre(""));
}

TEST_F(LeaseTest, AnExpiredLeaseStillNamesTheKeysToRevoke) {
  lease_->AttachKey("a");
  clock_.Advance(11s);
  EXPECT_THAT(lease_->attached_keys().ToVector(), ElementsAre("a"));
}

TEST_F(LeaseTest, AnyThreadMayCall) {
  std::vector<std::jthread> threads;
  for (const char* name : {"a", "b", "c", "d"}) {
    threads.emplace_back([this, name] {
      for (int i = 0; i < 500; ++i) {
        const std::string key = name + std::to_string(i);
        lease_->AttachKey(key);
        lease_->Renew();
        EXPECT_FALSE(lease_->IsExpired());
        EXPECT_TRUE(lease_->attached_keys().contains(key));
        if (i % 2 == 0) lease_->DetachKey(key);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(lease_->attached_keys().size(), 1000);
}

}  // namespace
}  // namespace skiff
