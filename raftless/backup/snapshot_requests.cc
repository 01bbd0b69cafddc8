#include "raftless/backup/snapshot_requests.h"

#include "raftless/backup/exporter.h"

namespace skiff {
namespace {

constexpr std::chrono::minutes kPatience{5};

}  // namespace

struct Snapshots::Job {
  Exporter exporter;
  LatestView view;  // Null once it has been taken away.
  std::atomic<Clock::Instant> stepped_at;
};

void Snapshots::Start(const Caller& caller, Done<Handle> done) {
  pipeline_.Read(
      pipeline_.gate().ForAdmin(caller), {Lane::kReads},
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

void Snapshots::Next(const Caller& caller, Handle job, Done<SnapshotPiece> done) {
  pipeline_.Read(
      pipeline_.gate().ForAnyone(Patient(caller)), {Lane::kScans},
      [this, job = std::move(job)](Reader&) -> absl::StatusOr<SnapshotPiece> {
        job->stepped_at = clock_.Now();
        const std::shared_ptr<const View> view = job->view.Get();
        if (view == nullptr) {
          return absl::UnavailableError(
              "the snapshot was ended: the disk filled, or it went unread for five minutes");
        }
        Reader reader = view->reader();
        return job->exporter.Step(reader);
      },
      std::move(done));
}

void Snapshots::Tick() {
  const MutexLock lock(mutex_);
  jobs_.remove_if([this](const std::weak_ptr<Job>& entry) {
    const Handle job = entry.lock();
    if (job == nullptr) return true;
    const bool must_end = IsOutOfSpace(job->view.Get()->database->failure()) ||
                          clock_.Now() - job->stepped_at.load() > kPatience;
    if (must_end) job->view.Exchange(nullptr);
    return must_end;
  });
}

}  // namespace skiff
