#pragma once

#include <skiff/types.h>

#include <cstdint>

#include "raftless/caller.h"
#include "raftless/pipeline.h"
#include "store/store.h"

namespace skiff {

struct NodeStatus {
  Revision revision{};
  int64_t size_bytes = 0;    // What the database occupies.
  int64_t in_use_bytes = 0;  // An estimate of the share that is keys and their history.
};

// An operator's requests. Any thread may call.
class Maintenance {
 public:
  Maintenance(Pipeline& pipeline, Store& store) : pipeline_(pipeline), store_(store) {}

  void Status(const Caller& caller, Done<NodeStatus> done);

 private:
  Pipeline& pipeline_;
  Store& store_;
};

}  // namespace skiff
