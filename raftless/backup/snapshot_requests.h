#pragma once

#include <skiff/clock.h>

#include <list>
#include <memory>

#include "raftless/exec/dispatcher.h"
#include "raftless/util/done.h"
#include "store/store.h"

namespace skiff {

struct SnapshotPiece;

// Snapshots under way. Each holds a view, and takes a permit for each step. Any thread may call.
class SnapshotRequests {
 public:
  struct Job;
  using Handle = std::shared_ptr<Job>;  // Letting go of it ends the snapshot.

  SnapshotRequests(Dispatcher& dispatcher, Store& store, const Clock& clock)
      : dispatcher_(dispatcher), store_(store), clock_(clock) {}

  // Fixes what the snapshot will hold.
  void Start(const Caller& caller, Done<Handle> done);
  // One at a time, until the last piece. Overload only pauses it.
  void Next(const Caller& caller, Handle job, Done<SnapshotPiece> done);

  // A view keeps dead data on disk, and keeps the store from recovering from a full disk. So this
  // ends the snapshots that stand in the way, and those that nobody is reading. Call it often.
  void Tick();

 private:
  Dispatcher& dispatcher_;
  Store& store_;
  const Clock& clock_;

  Mutex mutex_;
  std::list<std::weak_ptr<Job>> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
