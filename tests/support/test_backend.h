#pragma once

#include <skiff/server.h>

#include "api/rpc/method.h"
#include "api/rpc/server_context.h"
#include "support/temp_dir.h"

namespace skiff {

// A fresh node, and methods that are ready for a transport to serve.
struct TestBackend {
  explicit TestBackend(Methods uncounted) {
    backend.engine = Engine::Open(directory.path(), {.unsafe_no_sync = true}).value();
    backend.metrics = std::make_unique<Metrics>(backend, options);
    methods = backend.metrics->Count(std::move(uncounted));
  }

  ByteBudget& memory() const { return backend.engine->meter().memory(); }

  const TempDir directory;
  const ServerOptions options;
  Backend backend;
  Methods methods;
};

}  // namespace skiff
