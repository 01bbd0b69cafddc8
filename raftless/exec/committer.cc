#include "raftless/exec/committer.h"

#include <skiff/error.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>
#include <vector>

#include "raftless/util/log.h"
#include "raftless/util/thread_pool.h"

namespace skiff {
namespace {

// A batch ends at either limit. Larger ones would save few syncs, and would delay urgent jobs.
constexpr size_t kMaxBatchJobs = 1024;
constexpr int64_t kMaxBatchBytes = 4 << 20;

}  // namespace

Committer::Committer(Store& store, const MemoryBudget& memory, const NodeOptions& options)
    : store_(store), memory_(memory), options_(options), thread_(&Committer::Work, this) {}

void Committer::Submit(JobPtr<Batch> job, Urgency urgency) {
  mutex_.lock();
  if (stopped_) {
    mutex_.unlock();
    return job->Finish(MakeError(Error::kStopped));
  }
  accepted_.Add();
  (urgency == Urgency::kUrgent ? urgent_ : normal_).push_back(std::move(job));
  mutex_.unlock();
  submitted_.NotifyOne();
}

void Committer::RecoverSoon() {
  const MutexLock lock(mutex_);
  wants_recovery_ = true;
  submitted_.NotifyOne();
}

void Committer::Stop() {
  {
    const MutexLock lock(mutex_);
    stopped_ = true;
  }
  submitted_.NotifyOne();
  if (thread_.joinable()) thread_.join();
}

Committer::Stats Committer::stats() const {
  const int64_t committed = committed_.value();
  const int64_t failed = failed_.value();
  return {std::max<int64_t>(accepted_.value() - committed - failed, 0), committed, failed,
          rejected_for_memory_.value(), batches_.counts()};
}

void Committer::Work() {
  NameThisThread("skiff-commit");
  Queue jobs;
  while (Collect(jobs)) {
    if (wants_recovery_ && wants_recovery_.exchange(false)) Recover();
    if (!jobs.empty()) CommitBatch(jobs);
  }
}

void Committer::Recover() {
  if (store_.is_writable()) return;
  if (!std::exchange(failing_, true)) {
    Log(options_, LogLevel::kError, "the disk is full; only reads and keep-alives are served");
  }
  if (const absl::Status step = store_.Recover(); !step.ok() && !IsOutOfSpace(step)) {
    Log(options_, LogLevel::kError, "cannot resume writing: " + std::string(step.message()));
  }
  failing_ = !store_.is_writable();
  if (!failing_) Log(options_, LogLevel::kInfo, "the disk can be written to again");
}

bool Committer::Collect(Queue& jobs) {
  const MutexLock lock(mutex_);
  while (jobs.empty() && normal_.empty() && urgent_.empty() && !wants_recovery_) {
    if (stopped_) return false;
    submitted_.Wait(mutex_);
  }
  std::ranges::move(normal_, std::back_inserter(jobs));
  normal_.clear();
  // At most half a batch, so that a flood of urgent jobs cannot shut out the rest.
  const auto last = urgent_.begin() + std::min(urgent_.size(), kMaxBatchJobs / 2);
  std::move(std::reverse_iterator(last), urgent_.rend(), std::front_inserter(jobs));
  urgent_.erase(urgent_.begin(), last);
  return true;
}

absl::Status Committer::Run(Job<Batch>& job, Batch& batch) {
  // A small request can have a large reply, so those ahead of it may have used up the memory.
  if (job.refusable &&
      memory_.used_bytes() - job.charge.get_deleter().bytes > memory_.limit_bytes()) {
    job.charge.reset();
    rejected_for_memory_.Add();
    return MakeError(Error::kTooManyRequests);
  }
  return batch.Apply([&] { return job.Run(batch); });
}

void Committer::CommitBatch(Queue& jobs) {
  const auto start = std::chrono::steady_clock::now();
  Batch batch = store_.NewBatch();
  std::vector<absl::Status> outcomes;
  for (const JobPtr<Batch>& job : jobs) {
    outcomes.push_back(Run(*job, batch));
    if (outcomes.size() == kMaxBatchJobs || batch.size_bytes() >= kMaxBatchBytes) break;
  }

  const absl::Status committed = store_.Commit(std::move(batch));
  batches_.Add(std::chrono::steady_clock::now() - start);
  (committed.ok() ? committed_ : failed_).Add(std::ssize(outcomes));
  if (!committed.ok() && !std::exchange(failing_, true)) {
    Log(options_, LogLevel::kError, std::string(committed.message()));
  }

  for (const absl::Status& outcome : outcomes) {
    const JobPtr<Batch> job = std::move(jobs.front());
    jobs.pop_front();
    job->permit.Release();  // The permit is free by the time the caller gets its reply.
    job->Finish(committed.ok() ? outcome : committed);
  }
}

}  // namespace skiff
