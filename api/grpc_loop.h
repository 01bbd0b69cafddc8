#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <deque>
#include <memory>
#include <thread>

#include "api/stream.h"
#include "store/mutex.h"

namespace skiff {

// What a completion queue hands back.
class Tag {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Tag() = default;
};

// A tag that calls a method of its owner.
template <auto kMethod, typename Owner>
class MethodTag final : public Tag {
 public:
  explicit MethodTag(Owner* owner) : owner_(owner) {}
  void Complete(bool ok) override { (owner_->*kMethod)(ok); }
  void* get() { return static_cast<Tag*>(this); }

 private:
  Owner* const owner_;
};

// One thread on one completion queue. It also runs the tasks that are posted to it.
class GrpcLoop final : public Executor, private Tag {
 public:
  explicit GrpcLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue)
      : queue_(std::move(queue)) {}

  void Start();
  // Call once the gRPC server has shut down.
  void Stop();
  // Call once that server is destroyed. Callbacks may keep the loop for longer, but not gRPC.
  void Release();

  void Post(absl::AnyInvocable<void()> task) override;
  void Defer(absl::AnyInvocable<void()> task) override { deferred_.push_back(std::move(task)); }
  // Runs `task` once the completions at hand have been dealt with, or a few hundred of them. Only
  // for the loop's own thread.
  void WhenIdle(absl::AnyInvocable<void()> task) { idle_.push_back(std::move(task)); }
  bool IsCurrent() const;

  // Null once nothing more may be asked of it. Only for the loop's own thread.
  grpc::ServerCompletionQueue* queue() const { return stopping_ ? nullptr : queue_.get(); }

 private:
  using Queue = std::deque<absl::AnyInvocable<void()>>;

  void Run();
  int RunSome(Queue& tasks, int most);
  void RunLocal();
  void Complete(bool ok) override;

  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::thread thread_;
  Queue local_;    // Posted by the loop itself, which needs no waking.
  Queue backlog_;  // Posted by others.
  Queue deferred_;
  Queue idle_;
  bool stopping_ = false;

  Mutex mutex_;
  Queue posted_ ABSL_GUARDED_BY(mutex_);  // The alarm is set whenever there are any.
  std::unique_ptr<grpc::Alarm> alarm_ ABSL_GUARDED_BY(mutex_) = std::make_unique<grpc::Alarm>();
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace skiff
