#include "api/grpc_loop.h"

#include <utility>

#include "raftless/workers.h"

namespace skiff {
namespace {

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
  local_.swap(posted_);
}

void GrpcLoop::Run() {
  NameThisThread("skiff-grpc");
  current_loop = this;
  Tasks running;
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    static_cast<Tag*>(tag)->Complete(ok);
    while (!local_.empty()) {
      running.swap(local_);
      for (auto& task : running) task();
      running.clear();
    }
  }
}

}  // namespace skiff
