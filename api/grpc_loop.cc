#include "api/grpc_loop.h"

#include <algorithm>
#include <utility>

#include "raftless/workers.h"

namespace skiff {
namespace {

constexpr int kTurnsPerLook = 32;
constexpr int kMostTasksBeforeIdle = 256;

thread_local const GrpcLoop* current_loop = nullptr;

}  // namespace

void GrpcLoop::Start() { thread_ = std::thread(&GrpcLoop::Run, this); }

void GrpcLoop::Stop() {
  Post([this] {
    const MutexLock lock(mutex_);
    closed_ = true;
    stopping_ = true;
    queue_->Shutdown();
  });
  thread_.join();
}

void GrpcLoop::Release() {
  const MutexLock lock(mutex_);
  alarm_.reset();
  queue_.reset();
}

bool GrpcLoop::IsCurrent() const { return current_loop == this; }

void GrpcLoop::Post(absl::AnyInvocable<void()> task) {
  if (IsCurrent()) return local_.push_back(std::move(task));
  const MutexLock lock(mutex_);
  if (closed_) return;
  posted_.push_back(std::move(task));
  if (posted_.size() == 1) {
    alarm_->Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), static_cast<Tag*>(this));
  }
}

void GrpcLoop::Complete(bool) {
  const MutexLock lock(mutex_);
  std::ranges::move(posted_, std::back_inserter(backlog_));
  posted_.clear();
}

void GrpcLoop::RunLocal() {
  for (; !local_.empty(); local_.pop_front()) local_.front()();
}

int GrpcLoop::RunSome(Queue& tasks, int most) {
  int count = 0;
  for (; count < most && !tasks.empty(); ++count) {
    std::exchange(tasks.front(), nullptr)();
    tasks.pop_front();
    RunLocal();
  }
  return count;
}

// gRPC looks at its sockets only when a queue is empty, and under overload ours never is. A
// keep-alive would then wait for every request that had been read before it. So we take turns: a
// completion, a posted task, and now and then the sockets, by way of a queue that is always empty.
// A deferred task makes a completion, so those run at half the pace, or the queue would never
// drain.
void GrpcLoop::Run() {
  NameThisThread("skiff-grpc");
  current_loop = this;
  const gpr_timespec at_once = gpr_inf_past(GPR_CLOCK_MONOTONIC);
  const gpr_timespec whenever = gpr_inf_future(GPR_CLOCK_MONOTONIC);
  grpc::CompletionQueue empty;
  void* tag = nullptr;
  bool ok = false;
  int busy = 0;
  for (uint32_t turn = 1;; ++turn) {
    if (turn % kTurnsPerLook == 0) empty.AsyncNext(&tag, &ok, at_once);
    const bool has_tasks = !backlog_.empty() || !deferred_.empty() || !idle_.empty();
    const auto next = queue_->AsyncNext(&tag, &ok, has_tasks ? at_once : whenever);
    if (next == grpc::CompletionQueue::SHUTDOWN) return;
    const bool has_event = next == grpc::CompletionQueue::GOT_EVENT;
    if (has_event) static_cast<Tag*>(tag)->Complete(ok);
    RunLocal();
    busy += RunSome(backlog_, has_event ? 1 : kTurnsPerLook);
    busy += RunSome(deferred_, has_event ? static_cast<int>(turn % 2) : kTurnsPerLook);
    if ((!has_event && backlog_.empty()) || ++busy >= kMostTasksBeforeIdle) {
      RunSome(idle_, static_cast<int>(idle_.size()));
      busy = 0;
    }
  }
}

}  // namespace skiff
