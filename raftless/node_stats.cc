#include "raftless/node_stats.h"

namespace skiff {

NodeStats NodeStats::Of(Engine& engine) {
  Store& store = engine.store();
  Meter& meter = engine.meter();
  const StoreState state = store.view()->state;
  const Committer::Stats committer = engine.pipeline().committer().stats();
  const auto budget = [&](const char* name, Lane lane, int64_t rejected_later = 0) {
    return Budget{name, meter.stats(lane),
                  static_cast<int64_t>(meter.rejected_for_memory(lane)) + rejected_later};
  };
  return {
      .status = engine.maintenance().StatusAt(state, /*self=*/0),
      .state = state,
      .store = store.stats(),
      .database = store.database()->stats(),
      .disk_free_bytes = store.free_bytes(),
      .disk_failed = !store.failure().ok(),
      .committer = committer,
      .watches = store.feed()->stats(),
      .leases = engine.leases().stats(),
      .budgets = {budget("reads", Lane::kReads), budget("scans", Lane::kScans),
                  budget("writes", Lane::kWrites, committer.rejected_for_memory),
                  budget("liveness", Lane::kLiveness)},
      .request_memory_bytes = meter.memory().used_bytes(),
  };
}

}  // namespace skiff
