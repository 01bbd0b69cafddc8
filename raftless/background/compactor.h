#pragma once

#include <skiff/requests.h>

#include <vector>

#include "raftless/admission/caller.h"
#include "raftless/background/retention.h"
#include "raftless/exec/alarms.h"
#include "raftless/exec/dispatcher.h"
#include "raftless/util/done.h"
#include "raftless/util/thread_pool.h"
#include "store/base/mutex.h"
#include "store/store.h"

namespace skiff {

// Gives up history, and then gets its disk space back. Raising the floor is one small write. The
// sweep that follows takes its turn among other writes, a step at a time. Any thread may call.
class Compactor {
 public:
  Compactor(Dispatcher& dispatcher, Alarms& alarms, Store& store, const NodeOptions& options,
            Clock::Instant now);

  // Gives the newest revision.
  void Compact(const Caller& caller, CompactRequest request, Done<Revision> done);

  // Finishes the sweep, and returns all dead space at once. Other requests go on meanwhile.
  void Defragment(const Caller& caller, Done<Empty> done);

  // Compacts what the options no longer keep, and takes up a sweep that a crash or a failed write
  // cut short. Only the ticker may call.
  void Tick(Clock::Instant now);

  // Call once the pipeline has closed.
  void Close();

 private:
  struct Step {
    bool finished = false;
    int64_t removed_bytes = 0;
    StoreState state{};
  };

  // `swept`, if any, is called when the sweep has reached the present floor.
  void StartPhysicalCompaction(Done<Revision> compacted);
  void Rewrite(Done<Empty> done);
  void SubmitStep();
  void OnStep(const absl::StatusOr<Step>& step);
  void MaybeReclaimSpace(int64_t kept_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Dispatcher& dispatcher_;
  Alarms& alarms_;
  Store& store_;
  const NodeOptions& options_;
  Retention retention_;

  Mutex mutex_;
  bool compacting_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<Done<Revision>> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<Done<Empty>> defragmenting_ ABSL_GUARDED_BY(mutex_);  // They share the next rewrite.
  int64_t dead_bytes_ ABSL_GUARDED_BY(mutex_);  // Swept since the files were last rewritten.
  int64_t unflushed_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Swept since the last flush or rewrite.

  ThreadPool rewriter_{"skiff-rewrite", 1};
};

}  // namespace skiff
