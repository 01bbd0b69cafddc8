#pragma once

#include "api/method.h"

namespace skiff {

Methods KvService();
Methods WatchService();
Methods LeaseService();
Methods ClusterService();
Methods MaintenanceService();

// Those of every service.
Methods AllMethods();

}  // namespace skiff
