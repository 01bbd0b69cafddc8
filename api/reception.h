#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "api/grpc_transport.h"
#include "api/http.h"
#include "api/relay.h"
#include "api/socket.h"
#include "api/tls.h"

namespace skiff {

// What one listener serves. Either may be null.
struct Protocols {
  GrpcTransport* grpc = nullptr;
  const HttpRoutes* http = nullptr;
};

// Takes new connections through TLS, learns from their first bytes which protocol they speak, and
// passes them on. Its threads also serve HTTP, and relay gRPC under TLS.
//
// To stop, Drain() it, then destroy the gRPC transport, whose last replies it may have to relay,
// and then destroy it.
class Reception {
 public:
  // If `clients` is not null, certificates' Common Names are listed there for gRPC.
  static absl::StatusOr<std::unique_ptr<Reception>> Start(const Backend& backend,
                                                          RelayedClients* clients);
  virtual ~Reception() = default;

  // `tls` is null for plain text. One thread may call, and not after Drain().
  virtual void Admit(Socket socket, Protocols protocols, std::shared_ptr<const TlsContext> tls) = 0;

  // Closes the connections that are owed nothing, and has HTTP streams end.
  virtual void Drain() = 0;
};

}  // namespace skiff
