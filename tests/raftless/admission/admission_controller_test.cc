#include <skiff/admission_controller.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "support/manual_clock.h"
#include "support/status.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using Permit = AdmissionController::Permit;
using Ticket = AdmissionController::Ticket;
using absl::StatusCode;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class CountingClock final : public Clock {
 public:
  Instant Now() const override { return Instant(Duration(++reads)); }
  Timestamp WallTime() const override { return Timestamp(std::chrono::milliseconds(++reads)); }

  mutable std::atomic<int> reads = 0;
};

class AdmissionTest : public testing::Test {
 protected:
  // One permit, which `running_` holds.
  void Saturate(int max_queued = 8, std::chrono::nanoseconds ageing_step = 1s) {
    Open(1, max_queued, ageing_step);
    running_ = Must(controller_->Acquire(0, 0s));
  }

  void Open(int capacity, int max_queued, std::chrono::nanoseconds ageing_step = 1s) {
    controller_ = Must(AdmissionController::Create({capacity, max_queued, ageing_step, &clock_}));
  }

  // Queues a caller that notes its answer and gives any permit straight back.
  Ticket Queue(const std::string& name, int priority = 0, std::chrono::nanoseconds timeout = 1min) {
    return controller_->AcquireAsync(priority, timeout, [this, name](absl::StatusOr<Permit> got) {
      if (got.ok()) {
        granted_.push_back(name);
      } else {
        refused_.emplace_back(name, got.status().code());
      }
    });
  }

  // Returns once another thread is waiting in Acquire().
  std::future<absl::StatusOr<Permit>> Block(const std::stop_token& stop = {}) {
    AdmissionController* controller = controller_.get();
    const uint64_t before = stats().waited;
    auto answer =
        std::async(std::launch::async, [=] { return controller->Acquire(0, 1min, stop); });
    while (stats().waited == before) std::this_thread::yield();
    return answer;
  }

  AdmissionController::Stats stats() const { return controller_->stats(); }

  ManualClock clock_;
  std::vector<std::string> granted_;
  std::vector<std::pair<std::string, StatusCode>> refused_;
  Permit running_;
  std::unique_ptr<AdmissionController> controller_;
};

TEST_F(AdmissionTest, CapacityIsFromOneToAMillion) {
  for (int good : {1, 1'000'000}) EXPECT_OK(AdmissionController::Create({.capacity = good}));
  for (int bad : {-1, 0, 1'000'001}) {
    EXPECT_CODE(AdmissionController::Create({.capacity = bad}), kInvalidArgument);
  }
}

TEST_F(AdmissionTest, QueueLengthIsFromZeroTo1024) {
  for (int good : {0, 1024}) EXPECT_OK(AdmissionController::Create({.max_queued = good}));
  for (int bad : {-1, 1025}) {
    EXPECT_CODE(AdmissionController::Create({.max_queued = bad}), kInvalidArgument);
  }
}

TEST_F(AdmissionTest, NeedsAPositiveAgeingStepAndAClock) {
  EXPECT_OK(AdmissionController::Create({.ageing_step = 1ns}));
  EXPECT_CODE(AdmissionController::Create({.ageing_step = 0ns}), kInvalidArgument);
  EXPECT_CODE(AdmissionController::Create({.ageing_step = -1ns}), kInvalidArgument);
  EXPECT_CODE(AdmissionController::Create({.clock = nullptr}), kInvalidArgument);
}

TEST_F(AdmissionTest, PriorityAndTimeoutAreBounded) {
  Open(1, 0);
  EXPECT_OK(controller_->Acquire(-1024, 0s));
  EXPECT_OK(controller_->Acquire(1024, 1min));
  EXPECT_CODE(controller_->Acquire(-1025, 0s), kInvalidArgument);
  EXPECT_CODE(controller_->Acquire(1025, 0s), kInvalidArgument);
  EXPECT_CODE(controller_->Acquire(0, -1ns), kInvalidArgument);
  EXPECT_CODE(controller_->Acquire(0, 1min + 1ns), kInvalidArgument);
  Queue("async", 1025);
  EXPECT_THAT(refused_, ElementsAre(Pair("async", StatusCode::kInvalidArgument)));
}

TEST_F(AdmissionTest, ZeroTimeoutAcquiresAtOnceOrNotAtAll) {
  Open(2, 8);
  const Permit first = Must(controller_->Acquire(0, 0s));
  const Permit second = Must(controller_->Acquire(0, 0s));
  EXPECT_CODE(controller_->Acquire(0, 0s), kResourceExhausted);
  EXPECT_EQ(stats().waited, 0);
}

TEST_F(AdmissionTest, FullQueueRejectsEvenTheHighestPriority) {
  Saturate(1);
  Queue("low", -1024);
  EXPECT_CODE(controller_->Acquire(1024, 1min), kResourceExhausted);
  EXPECT_EQ(stats().queued, 1);
}

TEST_F(AdmissionTest, NobodyWaitsWithoutAQueue) {
  Saturate(0);
  EXPECT_CODE(controller_->Acquire(0, 1min), kResourceExhausted);
}

TEST_F(AdmissionTest, ControllersDoNotShareABudget) {
  Saturate();
  EXPECT_OK(Must(AdmissionController::Create({}))->Acquire(0, 0s));
}

TEST_F(AdmissionTest, StartsNoThread) {
  const auto thread_count = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto before = thread_count();
  Saturate();
  Queue("waiter");
  EXPECT_LE(thread_count(), before);
}

TEST_F(AdmissionTest, HigherPrioritiesOvertakeAndTiesGoByArrival) {
  Saturate();
  Queue("low", -1);
  Queue("first", 0);
  Queue("second", 0);
  Queue("high", 1);
  running_.Release();
  EXPECT_THAT(granted_, ElementsAre("high", "first", "second", "low"));
}

TEST_F(AdmissionTest, RunningWorkIsNotPreempted) {
  Saturate();
  Queue("urgent", 1024);
  clock_.Advance(59s);
  controller_->ExpireWaiters();
  EXPECT_THAT(granted_, IsEmpty());
  EXPECT_EQ(stats().active, 1);
}

TEST_F(AdmissionTest, NewcomersDoNotSlipPastTheQueue) {
  Saturate();
  auto waiter = Block();
  running_.Release();
  EXPECT_FALSE(controller_->TryAcquire());
  EXPECT_CODE(controller_->Acquire(1024, 0s), kResourceExhausted);
  EXPECT_OK(waiter.get());
}

TEST_F(AdmissionTest, AWaiterGainsOneUnitPerStep) {
  Saturate();
  Queue("old", 0);
  clock_.Advance(2s);
  Queue("tied", 2);
  Queue("higher", 3);
  running_.Release();
  EXPECT_THAT(granted_, ElementsAre("higher", "old", "tied"));
}

TEST_F(AdmissionTest, PartOfAStepGainsNothing) {
  Saturate();
  Queue("old", 0);
  clock_.Advance(1s - 1ns);
  Queue("new", 1);
  running_.Release();
  EXPECT_THAT(granted_, ElementsAre("new", "old"));
}

TEST_F(AdmissionTest, TheLongestAgeingStepDoesNotOverflow) {
  Saturate(8, std::chrono::nanoseconds::max());
  Queue("low", -1024);
  Queue("middle", 2);
  Queue("high", 1024);
  running_.Release();
  EXPECT_THAT(granted_, ElementsAre("high", "middle", "low"));
}

TEST_F(AdmissionTest, OrderMatchesAScanOfAllWaiters) {
  struct Waiter {
    int priority;
    Clock::Instant arrival;
    Ticket ticket;
  };
  Saturate(200, 10ms);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  std::map<int, Waiter> waiting;
  int winner = -1;
  for (int id = 0; id < 5000; ++id) {
    clock_.Advance(1ms * (random() % 3));
    const auto action = random() % 10;
    if (waiting.empty() || (action < 6 && waiting.size() < 200)) {
      const int priority = static_cast<int>(random() % 41) - 20;
      const Ticket ticket = controller_->AcquireAsync(priority, 1min, [&, id](auto got) {
        if (!got.ok()) return;
        winner = id;
        running_ = *std::move(got);
      });
      waiting[id] = {priority, clock_.Now(), ticket};
    } else if (action == 6) {
      const auto victim = std::next(waiting.begin(), static_cast<int>(random() % waiting.size()));
      controller_->Cancel(victim->second.ticket);
      waiting.erase(victim);
    } else {
      const auto best = std::ranges::max_element(waiting, {}, [&](const auto& entry) {
        return entry.second.priority + (clock_.Now() - entry.second.arrival) / 10ms;
      });
      running_.Release();
      ASSERT_EQ(winner, best->first);
      waiting.erase(best);
    }
  }
  controller_->Close();
}

TEST_F(AdmissionTest, AgeingDoesNotPromiseAdmission) {
  Saturate();
  Queue("starved", 0, 5s);
  for (int second = 0; second < 5; ++second) {
    controller_->AcquireAsync(100, 1min, [&](auto got) { running_ = Must(std::move(got)); });
    clock_.Advance(1s);
    running_.Release();
  }
  EXPECT_THAT(refused_, ElementsAre(Pair("starved", StatusCode::kDeadlineExceeded)));
}

TEST_F(AdmissionTest, ABlockedCallerTimesOutByItself) {
  const auto controller = Must(AdmissionController::Create({.max_queued = 1}));
  const Permit running = Must(controller->Acquire(0, 0s));
  EXPECT_CODE(controller->Acquire(0, 2ms), kDeadlineExceeded);
  EXPECT_GE(controller->stats().wait_time, 2ms);
  EXPECT_EQ(controller->stats().queued, 0);
}

TEST_F(AdmissionTest, TimeoutsFollowTheMonotonicClock) {
  Saturate();
  Queue("waiter", 0, 5s);
  clock_.StepWall(1h);
  clock_.Advance(5s - 1ns);
  controller_->ExpireWaiters();
  EXPECT_THAT(refused_, IsEmpty());
  clock_.Advance(1ns);
  controller_->ExpireWaiters();
  EXPECT_THAT(refused_, ElementsAre(Pair("waiter", StatusCode::kDeadlineExceeded)));
}

TEST_F(AdmissionTest, AnExpiredWaiterIsNeverGranted) {
  Saturate();
  Queue("expired", 100, 1s);
  Queue("patient", 0);
  clock_.Advance(2s);
  running_.Release();
  EXPECT_THAT(granted_, ElementsAre("patient"));
  EXPECT_THAT(refused_, ElementsAre(Pair("expired", StatusCode::kDeadlineExceeded)));
}

TEST_F(AdmissionTest, AnExpiredWaiterGivesUpItsPlace) {
  Saturate(1);
  Queue("expired", 0, 1s);
  clock_.Advance(2s);
  Queue("new");
  running_.Release();
  EXPECT_THAT(granted_, ElementsAre("new"));
}

TEST_F(AdmissionTest, StoppingRejectsAWaiterAndStaysRequested) {
  Saturate();
  std::stop_source source;
  auto waiter = Block(source.get_token());
  source.request_stop();
  EXPECT_CODE(waiter.get(), kCancelled);
  EXPECT_TRUE(source.stop_requested());
  EXPECT_EQ(stats().queued, 0);
}

TEST_F(AdmissionTest, AStoppedCallerIsRejectedThoughAPermitIsFree) {
  Open(1, 0);
  std::stop_source source;
  source.request_stop();
  EXPECT_CODE(controller_->Acquire(0, 0s, source.get_token()), kCancelled);
  EXPECT_EQ(stats().active, 0);
}

TEST_F(AdmissionTest, AWaiterCompletesExactlyOnce) {
  Saturate();
  const Ticket cancelled = Queue("cancelled");
  const Ticket granted = Queue("granted");
  controller_->Cancel(cancelled);
  controller_->Cancel(cancelled);
  running_.Release();
  controller_->Cancel(granted);
  controller_->Close();
  EXPECT_THAT(granted_, ElementsAre("granted"));
  EXPECT_THAT(refused_, ElementsAre(Pair("cancelled", StatusCode::kCancelled)));
}

TEST_F(AdmissionTest, ACallbackRunsUnlockedOnTheReleasingThread) {
  Saturate();
  std::thread::id ran_on;
  controller_->AcquireAsync(0, 1min, [&](absl::StatusOr<Permit>) {
    ran_on = std::this_thread::get_id();
    EXPECT_EQ(stats().active, 1);
  });
  std::thread releaser([&] { running_.Release(); });
  const std::thread::id releaser_id = releaser.get_id();
  releaser.join();
  EXPECT_EQ(ran_on, releaser_id);
}

TEST_F(AdmissionTest, CallbacksThatReleaseAtOnceDoNotNest) {
  Saturate(1024);
  int depth = 0;
  int deepest = 0;
  for (int i = 0; i < 1024; ++i) {
    controller_->AcquireAsync(0, 1min, [&](absl::StatusOr<Permit> got) {
      deepest = std::max(deepest, ++depth);
      Must(std::move(got)).Release();
      --depth;
    });
  }
  running_.Release();
  EXPECT_EQ(stats().admitted, 1025);
  EXPECT_EQ(deepest, 1);
}

TEST_F(AdmissionTest, APermitStaysActiveUntilReleased) {
  Open(1, 0);
  std::stop_source source;
  Permit permit = Must(controller_->Acquire(0, 1s, source.get_token()));
  source.request_stop();
  clock_.Advance(1h);
  controller_->ExpireWaiters();
  EXPECT_EQ(stats().active, 1);
  permit.Release();
  EXPECT_EQ(stats().active, 0);
}

TEST_F(AdmissionTest, RacingReleasesCountOnce) {
  Open(2, 0);
  const Permit other = Must(controller_->Acquire(0, 0s));
  for (int round = 0; round < 100; ++round) {
    Permit permit = Must(controller_->Acquire(0, 0s));
    const std::jthread rival([&] { permit.Release(); });
    permit.Release();
    permit.Release();
  }
  EXPECT_EQ(stats().active, 1);
}

TEST_F(AdmissionTest, AssigningReleasesTheReplacedPermit) {
  Open(2, 0);
  Permit first = Must(controller_->Acquire(0, 0s));
  Permit second = Must(controller_->Acquire(0, 0s));
  first = std::move(second);
  EXPECT_EQ(stats().active, 1);
  first.Release();
  EXPECT_EQ(stats().active, 0);
}

TEST_F(AdmissionTest, WorkThatThrowsOnAnotherThreadReleasesItsPermit) {
  Saturate();
  auto work = std::async(std::launch::async, [&] {
    const Permit permit = std::move(running_);
    throw std::runtime_error("failed");
  });
  EXPECT_THROW(work.get(), std::runtime_error);
  EXPECT_EQ(stats().active, 0);
}

TEST_F(AdmissionTest, ClosingRejectsQueuedAndFutureCallers) {
  Saturate();
  Queue("queued");
  auto blocked = Block();
  controller_->Close();
  EXPECT_THAT(refused_, ElementsAre(Pair("queued", StatusCode::kUnavailable)));
  EXPECT_CODE(blocked.get(), kUnavailable);
  running_.Release();
  EXPECT_CODE(controller_->Acquire(0, 1s), kUnavailable);
  EXPECT_FALSE(controller_->TryAcquire());
}

TEST_F(AdmissionTest, ClosingLeavesRunningPermitsCounted) {
  Saturate();
  controller_->Close();
  controller_->Close();
  EXPECT_TRUE(stats().closed);
  EXPECT_EQ(stats().active, 1);
  running_.Release();
  EXPECT_EQ(stats().active, 0);
}

TEST_F(AdmissionTest, DestroyingClosesAndPermitsOutliveIt) {
  Saturate();
  auto blocked = Block();
  controller_.reset();
  EXPECT_CODE(blocked.get(), kUnavailable);
  running_.Release();
}

TEST_F(AdmissionTest, StatsCountEachOutcome) {
  Saturate(3);
  Queue("timed out", 0, 1s);
  const Ticket cancelled = Queue("cancelled");
  Queue("closed");
  Queue("overloaded");
  EXPECT_FALSE(controller_->TryAcquire());
  EXPECT_EQ(stats().queued, 3);
  clock_.Advance(1s);
  controller_->ExpireWaiters();
  controller_->Cancel(cancelled);
  controller_->Close();

  const AdmissionController::Stats counted = stats();
  EXPECT_EQ(counted.capacity, 1);
  EXPECT_EQ(counted.max_queued, 3);
  EXPECT_EQ(counted.queued, 0);
  EXPECT_EQ(counted.admitted, 1);
  EXPECT_EQ(counted.waited, 3);
  EXPECT_EQ(counted.wait_time, 3s);
  EXPECT_EQ(counted.rejected_overloaded, 1);
  EXPECT_EQ(counted.rejected_timed_out, 1);
  EXPECT_EQ(counted.rejected_cancelled, 1);
  EXPECT_EQ(counted.rejected_closed, 1);
}

TEST_F(AdmissionTest, ReadsNoClockWhileNobodyWaits) {
  const CountingClock clock;
  const auto controller = Must(AdmissionController::Create({.max_queued = 1, .clock = &clock}));
  EXPECT_TRUE(controller->TryAcquire());
  EXPECT_OK(controller->Acquire(0, 1s));
  controller->ExpireWaiters();
  EXPECT_EQ(clock.reads, 0);
}

TEST_F(AdmissionTest, BoundsHoldAndStatsAreAtomicUnderContention) {
  constexpr int kThreads = 8;
  constexpr int kCalls = 500;
  const auto controller = Must(AdmissionController::Create({.capacity = 2, .max_queued = 4}));
  std::atomic<int> working = 0;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int call = 0; call < kCalls; ++call) {
        const absl::StatusOr<Permit> permit = controller->Acquire(call % 3, 20us * (call % 50));
        if (!permit.ok()) continue;
        EXPECT_LE(++working, 2);
        const AdmissionController::Stats now = controller->stats();
        EXPECT_LE(now.queued, now.active == 2 ? 4 : 0);
        std::this_thread::yield();
        --working;
      }
    });
  }
  threads.clear();
  const AdmissionController::Stats end = controller->stats();
  EXPECT_EQ(end.active + end.queued, 0);
  EXPECT_EQ(end.admitted + end.rejected_overloaded + end.rejected_timed_out, kThreads * kCalls);
}

}  // namespace
}  // namespace skiff
