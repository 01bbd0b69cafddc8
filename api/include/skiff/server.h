#pragma once

#include <absl/status/statusor.h>
#include <skiff/node.h>

#include <memory>
#include <string>
#include <vector>

namespace skiff {

struct ServerOptions {
  std::string name = "default";  // This member's, as clients see it.
  // http://HOST:PORT, where the host is an IP address or localhost. Port 0 picks a free one.
  std::vector<std::string> listen_urls = {"http://localhost:2379"};
  // What clients are told to use. By default, the URLs listened on.
  std::vector<std::string> advertise_urls{};
};

// Serves a node to etcd's clients. Destroying the server ends open streams so that their clients
// reconnect, lets the calls under way finish, and frees every thread and socket.
class Server {
 public:
  // The server is accepting calls on return. `node` must outlive it. Fails with kInvalidArgument
  // for a bad option, and with kFailedPrecondition if an address cannot be listened on.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Node& node,
                                                       const ServerOptions& options = {});

  virtual ~Server() = default;

  // The URLs listened on, with the ports that were picked.
  virtual const std::vector<std::string>& urls() const = 0;
};

}  // namespace skiff
