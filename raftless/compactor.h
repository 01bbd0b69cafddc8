#pragma once

#include <skiff/requests.h>

#include <vector>

#include "raftless/caller.h"
#include "raftless/pipeline.h"
#include "raftless/workers.h"
#include "store/mutex.h"
#include "store/store.h"

namespace skiff {

// Gives up history, and then gets its disk space back. Raising the floor is one small write. The
// sweep that follows takes its turn among other writes, a step at a time. Any thread may call.
class Compactor {
 public:
  Compactor(Pipeline& pipeline, Store& store) : pipeline_(pipeline), store_(store) {}

  // Gives the newest revision.
  void Compact(const Caller& caller, CompactRequest request, Done<Revision> done);

  // Takes up a sweep that a crash or a failed write cut short.
  void Tick();

  // Call once the pipeline has closed.
  void Close();

 private:
  struct Step {
    bool finished = false;
    int64_t swept_bytes = 0;
    StoreState state{};
  };

  // `swept`, if any, is called when the sweep has reached the present floor.
  void StartSweep(Done<Revision> swept);
  void SweepOnce();
  void OnStep(const absl::StatusOr<Step>& step);
  void MaybeReclaimSpace(int64_t kept_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Pipeline& pipeline_;
  Store& store_;

  Mutex mutex_;
  bool sweeping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<Done<Revision>> waiting_ ABSL_GUARDED_BY(mutex_);
  int64_t dead_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Swept since the files were last rewritten.
  int64_t unflushed_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Swept since the last flush or rewrite.

  Workers rewriter_{"skiff-rewrite", 1};
};

}  // namespace skiff
