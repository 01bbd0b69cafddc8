#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/socket.h"

namespace skiff::bench {

// Just enough of gRPC, on nghttp2 and on the calling thread. gRPC's own client costs as much as the
// server does, and on a small machine would be what is measured.
class H2Client {
 public:
  using Receiver = std::function<void(std::string_view message)>;
  struct Call;

  // Connects to a loopback port, by TLS unless `tls` is null. Null if nothing listens there.
  static std::unique_ptr<H2Client> Connect(int port, SSL_CTX* tls, int connections);
  ~H2Client();

  // Calls go to the connections in turn. `method` must outlive the call.
  void Unary(std::string_view method, std::string_view request, Receiver receiver);
  // The stream lasts as long as the client.
  Call& Stream(std::string_view method, Receiver receiver);
  static void Send(Call& stream, std::string_view message);

  // Sends and receives. Throws if a call fails, or if nothing comes for a minute.
  void RunUntil(const std::function<bool()>& is_done);
  // Unary(), waiting for the reply.
  std::string Ask(std::string_view method, std::string_view request);

 private:
  class Connection;

  H2Client();

  std::vector<std::unique_ptr<Connection>> connections_;
  size_t turn_ = 0;
};

}  // namespace skiff::bench
