#include "raftless/local_watcher.h"

#include <algorithm>
#include <utility>

#include "raftless/engine.h"
#include "raftless/util/await.h"
#include "store/base/mutex.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using std::chrono::nanoseconds;

// How other threads reach the one in Next(). It may outlive the watcher.
struct Doorbell {
  void Ring() {
    const MutexLock lock(mutex);
    rung = true;
    changed.NotifyOne();
  }

  Mutex mutex;
  CondVar changed;
  bool rung ABSL_GUARDED_BY(mutex) = false;
  std::atomic<bool> catching_up = false;
  std::atomic<bool> cancelled = false;
};

WatchResponse ToResponse(const Notice& notice) {
  WatchResponse response{notice.revision};
  response.events.reserve(notice.events.size());
  for (const SharedEvent& event : notice.events) {
    response.events.push_back(
        {event->type, event->kv, notice.prev_kv ? event->prev_kv : std::nullopt});
  }
  return response;
}

// A stream with one watch, whose id is zero.
class LocalWatcher final : public Watcher {
 public:
  LocalWatcher(std::shared_ptr<Engine> engine, const Caller& caller)
      : engine_(std::move(engine)),
        caller_(caller),
        stream_(engine_->watches().Open([bell = bell_] { bell->Ring(); })) {}

  absl::Status Start(WatchRequest request) {
    SKIFF_TRY(Await<Nothing>([&](Done<Nothing> done) {
      engine_->watches().Create(caller_, stream_, std::move(request), 0, std::move(done));
    }));
    SKIFF_ASSIGN(const std::optional<Notice> answer, stream_->Take());
    return answer->error;
  }

  absl::StatusOr<WatchResponse> Next(nanoseconds timeout) override {
    const auto start = std::chrono::steady_clock::now();
    while (true) {
      if (bell_->cancelled) end_.Update(absl::CancelledError("the watch was cancelled"));
      SKIFF_TRY(end_);
      SKIFF_ASSIGN(const std::optional<Notice> notice, stream_->Take());
      if (!notice) {
        MaybeCatchUp();
        const nanoseconds waited = std::chrono::steady_clock::now() - start;
        if (!WaitForBell(std::max(timeout, waited) - waited)) {
          return absl::DeadlineExceededError("no event came in time");
        }
      } else if (notice->kind == Notice::Kind::kCompacted) {
        end_ = MakeError(Error::kCompacted,
                         "history starts at " + std::to_string(notice->revision.value));
      } else if (notice->kind != Notice::Kind::kCanceled) {
        return ToResponse(*notice);
      }
    }
  }

  void RequestProgress() override { stream_->RequestProgress(); }

  void Cancel() override {
    bell_->cancelled = true;
    stream_->Cancel(0);
    bell_->Ring();
  }

 private:
  void MaybeCatchUp() {
    if (!stream_->is_behind() || bell_->catching_up.exchange(true)) return;
    engine_->watches().CatchUp(caller_, stream_,
                               [bell = bell_](const absl::StatusOr<Nothing>& step) {
                                 if (!step.ok())
                                   return;  // The node is closing, and the stream will say so.
                                 bell->catching_up = false;
                                 bell->Ring();
                               });
  }

  // False if there was no time left to wait.
  bool WaitForBell(nanoseconds timeout) {
    const MutexLock lock(bell_->mutex);
    if (!bell_->rung) {
      if (timeout <= nanoseconds(0)) return false;
      bell_->changed.WaitFor(bell_->mutex, timeout);
    }
    bell_->rung = false;
    return true;
  }

  const std::shared_ptr<Engine> engine_;
  const Caller caller_;
  const std::shared_ptr<Doorbell> bell_ = std::make_shared<Doorbell>();
  const Watches::Stream stream_;
  absl::Status end_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Watcher>> WatchLocally(std::shared_ptr<Engine> engine,
                                                      const Caller& caller, WatchRequest request) {
  auto watcher = std::make_unique<LocalWatcher>(std::move(engine), caller);
  SKIFF_TRY(watcher->Start(std::move(request)));
  return watcher;
}

}  // namespace skiff
