#pragma once

#include <skiff/kv.h>

#include <memory>

namespace skiff {

class EndpointPool;

// Kv::Watch() for a store in another process.
absl::StatusOr<std::unique_ptr<Watcher>> WatchRemotely(std::shared_ptr<EndpointPool> endpoints,
                                                       WatchRequest request);

}  // namespace skiff
