// api/services has one file for each gRPC service. A handler converts its request, passes it to the
// Engine, and converts the outcome. The Engine does the authorising and the admission. Handlers
// never block, and they serve gRPC and the JSON gateway alike.
#pragma once

#include "api/rpc/method.h"

namespace skiff {

Methods KvService();
Methods RangeStreamService();
Methods WatchService();
Methods LeaseService();
Methods ClusterService();
Methods MaintenanceService();
Methods SnapshotService();
Methods AuthService();
Methods HealthService();
Methods NodeService();
Methods HistoryService();
// These two share skiff.v1.Inspect: the first looks at the store, and the second at its clients.
Methods InspectStoreService();
Methods InspectClientsService();
Methods ReflectionService(const Methods& others);
// Its methods own threads, which end with the last copy of them.
Methods MachineIdService();

// Returns the methods of every service.
Methods AllMethods();

// Answers an operator's request with `refusal`, unless authorisation or admission refuses it first.
void Refuse(ServerContext& context, const Caller& caller, absl::Status refusal, Reply reply);

inline absl::Status BadPageToken() {
  return absl::InvalidArgumentError("page_token is not one that a page gave");
}

}  // namespace skiff
