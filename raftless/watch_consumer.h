#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "raftless/requests/watch_requests.h"
#include "store/base/status_macros.h"

namespace skiff {

// The reading end of a watch stream: it takes the stream's messages, and has unsynced watches catch
// up whenever there are none. The library's watchers and the server's both use it.
class WatchConsumer {
 public:
  // Any thread may call `wake`, even after this is destroyed, so it should only signal.
  WatchConsumer(WatchRequests& requests, std::function<void()> wake)
      : requests_(requests),
        state_(std::make_shared<State>(std::move(wake))),
        stream_(requests.Open([state = state_] { state->wake(); })) {}

  const WatchRequests::Stream& stream() const { return stream_; }

  // Returns the next message. If there is none, `wake` is called when it is worth asking again. An
  // error ends the stream. One thread may call at a time.
  absl::StatusOr<std::optional<WatchMessage>> Poll(const Caller& caller) {
    SKIFF_ASSIGN(std::optional<WatchMessage> message, stream_->Take());
    if (message || state_->is_catching_up) return message;
    SKIFF_TRY(state_->catch_up_status);
    if (stream_->has_unsynced()) {
      state_->is_catching_up = true;
      requests_.CatchUp(caller, stream_, [state = state_](const absl::StatusOr<Empty>& step) {
        state->catch_up_status = step.status();
        state->is_catching_up = false;
        state->wake();
      });
    }
    return std::nullopt;
  }

 private:
  struct State {
    explicit State(std::function<void()> callback) : wake(std::move(callback)) {}

    const std::function<void()> wake;
    std::atomic<bool> is_catching_up = false;
    absl::Status catch_up_status;  // Written only while catching up, and read only while not.
  };

  WatchRequests& requests_;
  const std::shared_ptr<State> state_;
  const WatchRequests::Stream stream_;
};

}  // namespace skiff
