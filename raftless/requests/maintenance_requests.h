#pragma once

#include <skiff/types.h>

#include <cstdint>

#include "raftless/admission/caller.h"
#include "raftless/exec/alarms.h"
#include "raftless/exec/dispatcher.h"
#include "raftless/util/done.h"
#include "store/store.h"

namespace skiff {

struct NodeStatus {
  Revision revision{};
  int64_t size_bytes = 0;    // What the database occupies.
  int64_t in_use_bytes = 0;  // An estimate of the share that is keys and their history.
  std::vector<Alarm> alarms{};
};

struct HistoryHash {
  Revision revision{};  // The store's newest.
  uint32_t hash = 0;
  Revision hashed{};
  Revision compacted{};
};

// An operator's requests. Any thread may call.
class MaintenanceRequests {
 public:
  MaintenanceRequests(Dispatcher& dispatcher, Alarms& alarms, Store& store)
      : dispatcher_(dispatcher), alarms_(alarms), store_(store) {}

  // Replies with the newest revision if the node is taking requests.
  void Probe(const Caller& caller, Done<Revision> done);
  // Like Probe(), but only for an admin. It serves etcd's calls that need no work on a single node.
  void ProbeAsAdmin(const Caller& caller, Done<Revision> done);

  // `self` is as for Alarms::List().
  void Status(const Caller& caller, uint64_t self, Done<NodeStatus> done);

  // Hashes the history up to `at`, or all of it for zero.
  void Hash(const Caller& caller, Revision at, Done<HistoryHash> done);

  // What Status() gives, without a request.
  NodeStatus StatusAt(const StoreState& state, uint64_t self);

 private:
  Dispatcher& dispatcher_;
  Alarms& alarms_;
  Store& store_;
};

}  // namespace skiff
