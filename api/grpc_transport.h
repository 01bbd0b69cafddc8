#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "api/method.h"
#include "api/socket.h"

namespace skiff {

// Serves methods over gRPC, on connections that somebody else accepts. Destroying it ends open
// streams, and waits for the other calls.
class GrpcTransport {
 public:
  static absl::StatusOr<std::unique_ptr<GrpcTransport>> Start(Backend& backend,
                                                              const Methods& methods);

  virtual ~GrpcTransport() = default;

  // Any thread may call.
  virtual void Adopt(const Socket& listener, Socket connection) = 0;
};

}  // namespace skiff
