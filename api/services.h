#pragma once

#include "api/method.h"

namespace skiff {

Methods KvService();
Methods WatchService();
Methods LeaseService();
Methods LockService();
Methods ElectionService();
Methods ClusterService();
Methods MaintenanceService();
// Its methods own threads, which end with the last copy of them.
Methods MachineIdService();

// Those of every service.
Methods AllMethods();

}  // namespace skiff
