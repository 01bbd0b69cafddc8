#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string_view>

#include "api/method.h"
#include "api/socket.h"

namespace skiff {

class RelayedClients;
struct ServerOptions;

// Serves methods over gRPC, on connections that somebody else accepts. Destroying it ends open
// streams, and waits for the other calls.
class GrpcTransport {
 public:
  // If `clients` is not null, a call without a token has the credentials that are listed there.
  static absl::StatusOr<std::unique_ptr<GrpcTransport>> Start(Backend& backend,
                                                              const Methods& methods,
                                                              const ServerOptions& options,
                                                              const RelayedClients* clients);

  virtual ~GrpcTransport() = default;

  // `first_bytes` have been read from it already. Any thread may call.
  virtual void Adopt(Socket connection, std::string_view first_bytes) = 0;
};

}  // namespace skiff
