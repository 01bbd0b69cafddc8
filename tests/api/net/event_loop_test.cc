#include "api/net/event_loop.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>

#include "support/test_loop.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Time = EventLoop::Time;

class EventLoopTest : public testing::Test {
 protected:
  EventLoop::Task Note(std::string what) {
    return [this, what = std::move(what)] { notes_.push_back(what); };
  }

  std::vector<std::string> notes_;
  TestLoop loop_;
};

TEST_F(EventLoopTest, RunsEachThreadsPostsInOrderAndLosesNone) {
  std::array<int, 3> counts{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(counts.size());
    for (int& count : counts) {
      threads.emplace_back([&] {
        for (int i = 0; i < 1000; ++i) loop_->Post([&count, i] { EXPECT_EQ(count++, i); });
      });
    }
  }
  loop_.Run([] {});
  EXPECT_THAT(counts, testing::Each(1000));
}

TEST_F(EventLoopTest, ATurnRunsItsOwnPostsThenItsQueuesThenItsEnd) {
  loop_.Run([&] {
    loop_->AtEndOfTurn(Note("end"));
    loop_->Enqueue(EventLoop::Queue::kHandshakes, Note("handshake"));
    loop_->Defer(Note("bulk"));
    loop_->Post(Note("own"));
    notes_.push_back("task");
  });
  loop_.Stop(Time::now());
  loop_.Join();
  EXPECT_THAT(notes_, ElementsAre("task", "own", "bulk", "handshake", "end"));
}

TEST_F(EventLoopTest, EndlessBulkWorkLetsPostsIn) {
  bool is_done = false;
  std::function<void()> work = [&] {
    if (!is_done) loop_->Defer(work);
  };
  loop_.Run(work);
  loop_.Run([&] { is_done = true; });
  loop_.Stop(Time::now());
  loop_.Join();
}

TEST_F(EventLoopTest, TimersFireInOrderUnlessDestroyed) {
  std::optional<EventLoop::Timer> first, second, cancelled, last, distant;
  std::promise<void> done;
  loop_.Run([&] {
    const Time::time_point now = Time::now();
    distant.emplace(*loop_, now + 1h, Note("distant"));
    last.emplace(*loop_, now + 1ms, [&] { done.set_value(); });
    second.emplace(*loop_, now - 2s, Note("second"));
    cancelled.emplace(*loop_, now - 1s, Note("cancelled"));
    first.emplace(*loop_, now - 3s, [&] {
      first.reset();
      cancelled.reset();
      notes_.push_back("first");
    });
  });
  done.get_future().wait();
  loop_.Run([&] { distant.reset(); });
  EXPECT_THAT(notes_, ElementsAre("first", "second"));
}

TEST_F(EventLoopTest, AStopWaitsForEachHoldAndThenDropsPosts) {
  loop_.Run([&] { loop_->Hold(); });
  loop_.Stop(Time::now());
  for (int turn = 0; turn < 10; ++turn) loop_.Run([] {});
  loop_.Run([&] { loop_->Release(); });
  loop_.Join();

  const auto owned = std::make_shared<int>();
  loop_->Post([owned] { ADD_FAILURE(); });
  EXPECT_EQ(owned.use_count(), 1);
}

TEST_F(EventLoopTest, AStopDrainsAHandlerAndClosesItAtTheDeadline) {
  struct Stubborn final : EventLoop::Handler {
    Stubborn(EventLoop& loop, int fd, std::vector<std::string>& notes)
        : Handler(loop, fd), notes(notes) {}
    ~Stubborn() override { notes.push_back("gone"); }
    void OnStart() override { notes.push_back("start"); }
    void OnReady(uint32_t) override {}
    void OnTick(Time::time_point) override {}
    void OnDrain() override { notes.push_back("drain"); }

    std::vector<std::string>& notes;
  };
  const std::pair<UniqueFd, UniqueFd> ends = SocketPair();
  loop_.Run([&] { loop_->Add(std::make_shared<Stubborn>(*loop_, ends.first.fd(), notes_)); });
  loop_.Stop(Time::now());
  loop_.Join();
  EXPECT_THAT(notes_, ElementsAre("start", "drain", "gone"));
}

}  // namespace
}  // namespace skiff
