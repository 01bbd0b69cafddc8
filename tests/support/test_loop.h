#pragma once

#include <sys/socket.h>

#include <future>
#include <memory>
#include <utility>

#include "api/net/event_loop.h"
#include "store/base/check.h"

namespace skiff {

// Two connected sockets that never block.
inline std::pair<UniqueFd, UniqueFd> SocketPair() {
  int fds[2];
  SKIFF_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) == 0);
  return {UniqueFd(fds[0]), UniqueFd(fds[1])};
}

// An event loop that stops, without grace, when this goes.
class TestLoop {
 public:
  ~TestLoop() {
    if (!has_stopped_) Stop(EventLoop::Time::now());
    if (!has_joined_) Join();
  }

  EventLoop& operator*() const { return *loop_; }
  EventLoop* operator->() const { return loop_.get(); }

  // Calls `step` on the loop, and waits for its result.
  template <typename Step>
  auto Run(Step step) {
    std::packaged_task<decltype(step())()> task(std::move(step));
    auto result = task.get_future();
    loop_->Post(std::move(task));
    return result.get();
  }

  void Stop(EventLoop::Time::time_point deadline) {
    has_stopped_ = true;
    loop_->Stop(deadline);
  }

  void Join() {
    has_joined_ = true;
    loop_->Join();
  }

 private:
  const std::shared_ptr<EventLoop> loop_ = EventLoop::Start().value();
  bool has_stopped_ = false;
  bool has_joined_ = false;
};

}  // namespace skiff
