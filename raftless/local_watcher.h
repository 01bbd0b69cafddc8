#pragma once

#include <absl/status/statusor.h>
#include <skiff/kv.h>

#include <memory>

#include "raftless/admission/caller.h"

namespace skiff {

class Engine;

// Kv::Watch() for an engine in this process.
absl::StatusOr<std::unique_ptr<Watcher>> WatchLocally(std::shared_ptr<Engine> engine,
                                                      const Caller& caller, WatchRequest request);

}  // namespace skiff
