// Orders all writes. It stands where Raft does in etcd.
//
// One thread takes the jobs that are waiting and runs them in turn on one batch, so each sees those
// before it. It syncs the batch once, publishes it, and only then finishes the jobs, in order. Say
// a put arrives at an idle node, and a second put and a compare-and-swap arrive during its sync:
//
//   batch 1   put -> revision 2                            sync, publish, reply
//   batch 2   put -> revision 3, swap fails on seeing 3    sync, publish, reply to both
//
// The swap wrote nothing, yet it waits for the sync too: its failure reveals revision 3, which a
// crash could still take back. For the same reason, a failed sync fails every job of its batch.
//
// A lone writer waits for nobody, and the busier the node, the more writers share each sync.
// Letting each caller write to RocksDB would share syncs too, but not without either showing
// unsynced writes to the next transaction's comparisons, or holding a lock across every sync.
#pragma once

#include <skiff/node_options.h>

#include <deque>
#include <thread>

#include "raftless/exec/job.h"
#include "store/base/metrics.h"
#include "store/base/mutex.h"
#include "store/store.h"

namespace skiff {

// Any thread may call.
class Committer {
 public:
  enum class Urgency { kNormal, kUrgent };

  struct Stats {
    int64_t pending = 0;
    int64_t committed = 0;  // Jobs whose batch reached the disk, whatever their own outcome.
    int64_t failed = 0;     // Jobs whose batch did not.
    int64_t rejected_for_memory = 0;
    Histogram::Counts batches{};  // From the first job's start until the batch is published.
  };

  Committer(Store& store, const MemoryBudget& memory, const NodeOptions& options);
  ~Committer() { Stop(); }

  // Urgent jobs go ahead of the normal ones that are still waiting. After Stop(), the job fails
  // with kStopped.
  void Submit(JobPtr<Batch> job, Urgency urgency = Urgency::kNormal);

  // Asks the committer's thread to call Store::Recover() between two batches.
  void RecoverSoon();

  // Waits for the jobs submitted so far.
  void Stop();

  Stats stats() const;

 private:
  using Queue = std::deque<JobPtr<Batch>>;

  void Work();
  // Adds the submitted jobs to `jobs`, waiting if there are none at all. Returns false once the
  // committer is stopped and idle.
  bool Collect(Queue& jobs);
  // Runs one batch's worth of jobs from the front of `jobs`, syncs the batch, and finishes them.
  void CommitBatch(Queue& jobs);
  void Recover();
  absl::Status Run(Job<Batch>& job, Batch& batch);

  Store& store_;
  const MemoryBudget& memory_;
  const NodeOptions& options_;
  bool failing_ = false;  // The last write failed, and has been logged.

  Counter accepted_;
  Counter committed_;
  Counter failed_;
  Counter rejected_for_memory_;
  Histogram batches_;

  Mutex mutex_;
  CondVar submitted_;
  Queue normal_ ABSL_GUARDED_BY(mutex_);
  Queue urgent_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> wants_recovery_ = false;  // Set under the mutex.
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace skiff
