// raftless/backup/ saves and restores snapshots. In this folder a snapshot is etcd's backup file, a
// bbolt database, and never a RocksDB snapshot.
//
//   1. A snapshot holds exactly one ReadView, and writers do not wait for it.
//   2. A file that is read may be damaged or hostile. A restore from it completes or leaves
//      nothing.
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
  using Handle = std::shared_ptr<Job>;  // Destroying the last handle ends the snapshot.

  SnapshotRequests(Dispatcher& dispatcher, Store& store, const Clock& clock)
      : dispatcher_(dispatcher), store_(store), clock_(clock) {}

  // Starts a snapshot of the store as it is now.
  void Start(const Caller& caller, Done<Handle> done);
  // Makes the next piece. Calls must not overlap, or follow the last piece. Overload only pauses
  // it.
  void Next(const Caller& caller, Handle job, Done<SnapshotPiece> done);

  // A view keeps dead data on disk, and keeps the store from recovering from a full disk. So this
  // ends the snapshots that block such a recovery, and those that nobody is reading. Call it often.
  void Tick();

 private:
  Dispatcher& dispatcher_;
  Store& store_;
  const Clock& clock_;

  Mutex mutex_;
  std::list<std::weak_ptr<Job>> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
