#pragma once

#include <skiff/server.h>

#include "api/metrics/metrics.h"
#include "api/rpc/method.h"
#include "api/rpc/server_context.h"
#include "support/temp_dir.h"

namespace skiff {

// A fresh node, and methods that are ready for a transport to serve.
struct TestServerContext {
  explicit TestServerContext(Methods uncounted) {
    context.engine = Engine::Open(directory.path(), {.unsafe_no_sync = true}).value();
    methods = metrics.Count(std::move(uncounted));
  }

  MemoryBudget& memory() const { return context.engine->admission().memory(); }

  const TempDir directory;
  const ServerOptions options;
  ServerContext context;
  Metrics metrics{context, options};
  Methods methods;
};

}  // namespace skiff
