// Connections that wait without a thread. Asio stays behind this header, since it is slow to
// compile.
#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <span>
#include <string_view>

#include "api/socket.h"
#include "api/stream.h"

struct ssl_st;

namespace skiff {

// For its loop's thread alone. One read and one write may be under way. Each callback is called
// once, never before the call returns, and must keep the connection and the bytes alive.
class Connection {
 public:
  virtual ~Connection() = default;

  // Takes `tls`, and shakes hands as a server. Fails with kCancelled if the client just went away.
  // After a failure, reads give the bytes as they come.
  virtual void StartTls(ssl_st* tls, absl::AnyInvocable<void(absl::Status)> then) = 0;
  // Gives no bytes once the connection has ended.
  virtual void Read(std::span<char> room, absl::AnyInvocable<void(std::string_view)> then) = 0;
  virtual void Write(std::string_view bytes, absl::AnyInvocable<void(bool ok)> then) = 0;

  virtual void EndWriting() = 0;
  // Fails whatever is under way.
  virtual void Close() = 0;
  virtual Socket Release() = 0;
};

class EventLoop;

// What is being done with a connection. Its loop keeps it from Run() until End().
class LoopSession : public std::enable_shared_from_this<LoopSession> {
 public:
  using Time = std::chrono::steady_clock;

  virtual ~LoopSession() = default;

  // The caller must hold the session.
  void End();

  virtual void OnStart() = 0;
  // Called about once a second.
  virtual void OnTick(Time::time_point /*now*/) {}
  // The server is stopping: end as soon as nothing would be lost.
  virtual void OnDrain() {}

 protected:
  explicit LoopSession(EventLoop& loop) : loop_(loop) {}

  EventLoop& loop() const { return loop_; }
  bool has_ended() const { return has_ended_; }

  // Must close the session's connections.
  virtual void OnEnd() = 0;

  // Makes a connection's callback, which holds the session and calls `step` unless it has ended.
  template <typename Step>
  auto Then(Step step) {
    return [self = shared_from_this(), step = std::move(step)](auto&& outcome) {
      if (!self->has_ended_) step(std::forward<decltype(outcome)>(outcome));
    };
  }

 private:
  EventLoop& loop_;
  bool has_ended_ = false;
};

// One thread, and the sessions that it serves.
class EventLoop : public Executor, public std::enable_shared_from_this<EventLoop> {
 public:
  static absl::StatusOr<std::shared_ptr<EventLoop>> Start();

  // Waits until `deadline` for the sessions to end, ends the rest, and joins the thread. The owner
  // must call it, since callbacks may keep the loop for longer.
  virtual void Stop(LoopSession::Time::time_point deadline) = 0;

  // The rest are for the loop's own thread.

  // Null if the kernel will watch no more sockets.
  virtual std::unique_ptr<Connection> Watch(Socket socket) = 0;
  virtual void Run(const std::shared_ptr<LoopSession>& session) = 0;
  virtual void ForEachSession(absl::AnyInvocable<void(LoopSession&)> visit) = 0;

 private:
  friend class LoopSession;
  virtual void Forget(const std::shared_ptr<LoopSession>& session) = 0;
};

}  // namespace skiff
