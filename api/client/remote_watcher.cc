// A watcher has a stream of its own, and no thread: whoever calls Next() reads it, and replaces it
// when it breaks. The new stream starts just after the last revision that was handed out. Servers
// never split a revision unless asked to, so nothing is lost or repeated.
#include "api/client/remote_watcher.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "api/client/endpoint_pool.h"
#include "api/client/kv_conversion.h"
#include "api/wire/errors.h"
#include "lease/waiting.h"
#include "skiff/proto/watch.pb.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

namespace pb = etcdserverpb;
using std::chrono::steady_clock;

constexpr int64_t kWholeStream = -1;  // The watch id of an answer to a request for progress.

pb::WatchRequest Creation(const WatchRequest& request) {
  pb::WatchRequest message;
  pb::WatchCreateRequest& create = *message.mutable_create_request();
  create.set_key(request.keys.key);
  create.set_range_end(request.keys.end);
  create.set_start_revision(request.start_revision.value);
  create.set_prev_kv(request.prev_kv);
  // Without progress reports, a long-quiet watch would resume from a compacted revision.
  create.set_progress_notify(true);
  if (request.no_put) create.add_filters(pb::WatchCreateRequest::NOPUT);
  if (request.no_delete) create.add_filters(pb::WatchCreateRequest::NODELETE);
  return message;
}

absl::Status WhyCanceled(const pb::WatchResponse& message) {
  if (message.compact_revision() > 0) {
    return MakeError(Error::kCompacted,
                     "history starts at " + std::to_string(message.compact_revision()));
  }
  // Some reasons are a whole error as Go prints it.
  constexpr std::string_view kBeforeText = " desc = ";
  std::string reason = message.cancel_reason();
  if (const size_t at = reason.find(kBeforeText); at != std::string::npos) {
    reason.erase(0, at + kBeforeText.size());
  }
  return FromWire(absl::AbortedError(reason.empty() ? "the server ended the watch" : reason));
}

WatchResponse Events(pb::WatchResponse& message) {
  WatchResponse response;
  for (mvccpb::Event& wire : *message.mutable_events()) {
    Event& event = response.events.emplace_back();
    if (wire.type() == mvccpb::Event::DELETE) event.type = Event::Type::kDelete;
    event.kv = Unpack(*wire.mutable_kv());
    if (wire.has_prev_kv()) event.prev_kv = Unpack(*wire.mutable_prev_kv());
  }
  // While etcd replays history, its header runs ahead of the events.
  response.revision = response.events.back().kv.mod_revision;
  return response;
}

class RemoteWatcher final : public Watcher {
 public:
  RemoteWatcher(std::shared_ptr<EndpointPool> endpoints, WatchRequest request)
      : pool_(std::move(endpoints)),
        request_(std::move(request)),
        on_close_(pool_->closed().get_token(), [this] { End(MakeError(Error::kStopped)); }) {}

  absl::Status Start() {
    const Deadline deadline = pool_->NewDeadline();
    while (!created_) {
      SKIFF_TRY(Step(deadline));
      if (!created_ && steady_clock::now() >= deadline) return failure_;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<WatchResponse> Next(std::chrono::nanoseconds timeout) override {
    const Deadline deadline = After(steady_clock::now(), timeout);
    do {
      absl::StatusOr<std::optional<WatchResponse>> step = Step(deadline);
      if (!step.ok()) {
        End(step.status());
        SetStream(nullptr);
        return step.status();
      }
      if (*step) return **std::move(step);
    } while (steady_clock::now() < deadline);
    return absl::DeadlineExceededError("no event came in time");
  }

  void RequestProgress() override {
    const MutexLock lock(mutex_);
    wants_progress_ = true;
    if (stream_ != nullptr) stream_->Wake();
  }

  void Cancel() override { End(absl::CancelledError("the watch was cancelled")); }

 private:
  void End(const absl::Status& why) {
    const MutexLock lock(mutex_);
    end_.Update(why);
    if (stream_ != nullptr) stream_->Wake();
  }

  void SetStream(std::unique_ptr<ChannelStream> stream) {
    created_ = false;
    const MutexLock lock(mutex_);
    stream_.swap(stream);
    if (stream_ != nullptr && !end_.ok()) stream_->Wake();
  }

  // Returns std::nullopt if there is no response yet. An error is final.
  absl::StatusOr<std::optional<WatchResponse>> Step(Deadline deadline) {
    pb::WatchRequest progress;
    {
      const MutexLock lock(mutex_);
      SKIFF_TRY(end_);
      if (created_ && std::exchange(wants_progress_, false)) progress.mutable_progress_request();
    }
    if (stream_ == nullptr) {
      SKIFF_TRY(MaybeConnect(deadline));
      return std::nullopt;
    }
    if (progress.has_progress_request()) stream_->Send(progress);

    pb::WatchResponse message;
    const absl::StatusOr<bool> received =
        stream_->Receive(message, created_ ? deadline : std::min(deadline, created_by_));
    if (!received.ok()) {
      SKIFF_TRY(Recover(received.status()));
    } else if (*received && message.canceled()) {
      SKIFF_TRY(Recover(WhyCanceled(message)));
    } else if (*received) {
      return Take(message);
    } else if (!created_ && steady_clock::now() >= created_by_) {
      SKIFF_TRY(Recover(absl::UnavailableError("no answer in time")));
    }
    return std::nullopt;
  }

  absl::Status MaybeConnect(Deadline deadline) {
    endpoint_index_ = pool_->endpoint_index();
    const Channel& channel = pool_->channel(endpoint_index_);
    if (steady_clock::now() < retry_at_) {
      channel.Pause(std::min(deadline, retry_at_));
      return absl::OkStatus();
    }
    absl::StatusOr<std::string> token = pool_->Token(pool_->NewDeadline());
    if (!token.ok()) return Recover(token.status());
    token_ = *std::move(token);
    SetStream(channel.Stream("/etcdserverpb.Watch/Watch", token_));
    stream_->Send(Creation(request_));
    created_by_ = pool_->AttemptDeadline(pool_->NewDeadline());
    return absl::OkStatus();
  }

  // Drops the stream. Returns OK if a new stream may succeed.
  absl::Status Recover(const absl::Status& status) {
    SetStream(nullptr);
    retry_at_ = steady_clock::now() + EndpointPool::kPause;
    if (EndpointPool::IsOutage(status)) {
      pool_->FailOver(endpoint_index_);
      failure_ = absl::UnavailableError(pool_->channel(endpoint_index_).endpoint() +
                                        " is unavailable: " + std::string(status.message()));
      return absl::OkStatus();
    }
    failure_ = FromWire(status);
    return pool_->MaybeDropToken(token_, failure_) ? absl::OkStatus() : failure_;
  }

  std::optional<WatchResponse> Take(pb::WatchResponse& message) {
    Revision& next = request_.start_revision;
    const Revision revision(message.header().revision());
    if (message.created()) {
      created_ = true;
      if (next == Revision()) next = revision + 1;
      return std::nullopt;
    }
    if (!message.events().empty()) {
      WatchResponse response = Events(message);
      next = response.revision + 1;
      return response;
    }
    if (revision + 1 < next) return std::nullopt;  // This member lags the previous one.
    next = revision + 1;
    if (message.watch_id() != kWholeStream && !request_.progress_notify) return std::nullopt;
    return WatchResponse{revision};
  }

  const std::shared_ptr<EndpointPool> pool_;
  WatchRequest request_;  // Its start revision advances as events are returned.
  EndpointPool::EndpointIndex endpoint_index_ = 0;
  std::string token_;
  bool created_ = false;
  Deadline created_by_;
  Deadline retry_at_;
  absl::Status failure_ = absl::DeadlineExceededError("the server did not answer in time");

  Mutex mutex_;
  // Only the thread in Next() changes it, and so that thread reads it without the mutex.
  std::unique_ptr<ChannelStream> stream_;
  absl::Status end_ ABSL_GUARDED_BY(mutex_);
  bool wants_progress_ ABSL_GUARDED_BY(mutex_) = false;

  const std::stop_callback<std::function<void()>> on_close_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Watcher>> WatchRemotely(std::shared_ptr<EndpointPool> endpoints,
                                                       WatchRequest request) {
  auto watcher = std::make_unique<RemoteWatcher>(std::move(endpoints), std::move(request));
  SKIFF_TRY(watcher->Start());
  return watcher;
}

}  // namespace skiff
