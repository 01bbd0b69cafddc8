#pragma once

#include "api/rpc/method.h"

namespace skiff {

Methods KvService();
Methods RangeStreamService();
Methods WatchService();
Methods LeaseService();
Methods LockService();
Methods ElectionService();
Methods ClusterService();
Methods MaintenanceService();
Methods SnapshotService();
Methods AuthService();
Methods HealthService();
Methods NodeService();
Methods ReflectionService(const Methods& others);
// Its methods own threads, which end with the last copy of them.
Methods MachineIdService();

// Those of every service.
Methods AllMethods();

// Answers an operator's request with `refusal`, once the node has taken it like any other.
void Refuse(ServerContext& context, const Caller& caller, absl::Status refusal, Reply reply);

}  // namespace skiff
