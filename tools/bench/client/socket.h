#pragma once

#include <openssl/types.h>

#include <memory>
#include <string_view>

namespace skiff::bench {

// A connection to a loopback port, plain or by TLS. Only Connect() blocks.
class Socket {
 public:
  // It is plain if `tls` is null. Gives null if nothing listens on the port.
  static std::unique_ptr<Socket> Connect(int port, SSL_CTX* tls);
  ~Socket();

  // Gives how many bytes were taken. The next call must start with the rest.
  size_t Send(std::string_view bytes);
  // What has arrived, if anything. It lasts until this thread next receives on any socket.
  std::string_view Receive();

  int fd() const { return fd_; }
  bool is_tls() const { return tls_ != nullptr; }

 private:
  explicit Socket(int fd) : fd_(fd) {}

  // Throws unless a read or a write that gave `result` only needs to be tried again later.
  void RequireWouldBlock(ssize_t result) const;

  const int fd_;
  SSL* tls_ = nullptr;
};

// A loopback port on which nothing listens.
int FreePort();

}  // namespace skiff::bench
