#pragma once

#include <string>

#include "api/socket.h"

namespace skiff {

// Just enough of an HTTP/2 client to ping a server, and so to feel what its clients feel.
class Http2Pinger {
 public:
  // `connection` must block.
  explicit Http2Pinger(Socket connection);

  // Returns when the answer has come, or the connection has closed.
  void Ping();

 private:
  void Send(const std::string& bytes);
  bool Receive(std::string& bytes, size_t size);

  const Socket connection_;
};

}  // namespace skiff
