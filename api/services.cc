#include "api/services.h"

namespace skiff {

Methods AllMethods() {
  Methods all;
  for (const Methods& service : {
           KvService(),
           WatchService(),
           LeaseService(),
           LockService(),
           ElectionService(),
           ClusterService(),
           MaintenanceService(),
           MachineIdService(),
       }) {
    all.insert(all.end(), service.begin(), service.end());
  }
  return all;
}

}  // namespace skiff
