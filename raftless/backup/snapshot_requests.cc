#include "raftless/backup/snapshot_requests.h"

#include "raftless/backup/exporter.h"

namespace skiff {
namespace {

constexpr std::chrono::minutes kIdleTimeout{5};

}  // namespace

struct SnapshotRequests::Job {
  Exporter exporter;
  LatestReadView view;  // Null once Tick() has ended the snapshot.
  std::atomic<Clock::Instant> stepped_at;
};

void SnapshotRequests::Start(const Caller& caller, Done<Handle> done) {
  dispatcher_.Read(
      dispatcher_.authorizer().ForAdmin(caller), {RequestClass::kReads},
      [this](Reader&) -> absl::StatusOr<Handle> {
        auto job = std::make_shared<Job>();
        job->view.Exchange(store_.view());
        job->stepped_at = clock_.Now();
        const MutexLock lock(mutex_);
        jobs_.push_back(job);
        return job;
      },
      std::move(done));
}

void SnapshotRequests::Next(const Caller& caller, Handle job, Done<SnapshotPiece> done) {
  dispatcher_.Read(
      dispatcher_.authorizer().ForAnyone(WithRetryOnOverload(caller)), {RequestClass::kScans},
      [this, job = std::move(job)](Reader&) -> absl::StatusOr<SnapshotPiece> {
        job->stepped_at = clock_.Now();
        const std::shared_ptr<const ReadView> view = job->view.Get();
        if (view == nullptr) {
          return absl::UnavailableError(
              "the snapshot was ended: the disk filled, or it went unread for five minutes");
        }
        Reader reader = view->reader();
        return job->exporter.Step(reader);
      },
      std::move(done));
}

void SnapshotRequests::Tick() {
  const MutexLock lock(mutex_);
  jobs_.remove_if([this](const std::weak_ptr<Job>& entry) {
    const Handle job = entry.lock();
    if (job == nullptr) return true;
    const bool must_end = IsOutOfSpace(job->view.Get()->database->failure()) ||
                          clock_.Now() - job->stepped_at.load() > kIdleTimeout;
    if (must_end) job->view.Exchange(nullptr);
    return must_end;
  });
}

}  // namespace skiff
