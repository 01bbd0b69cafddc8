// gRPC writes each reply to its socket at once, and over TCP every write is a packet, which costs
// both ends more than a small read does. Corking the socket around several replies makes them one.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

namespace skiff {

// Finds a call's socket, which gRPC does not tell. It goes by the peer's port alone and forgets
// nothing, so once in a while it is wrong. Another socket is then corked for an instant, which
// loses no byte. Any thread may call.
class SocketsByPort {
 public:
  static constexpr int kUnknown = 0;

  void Add(int socket);
  // `peer` is as gRPC gives it.
  int Find(std::string_view peer) const;

 private:
  std::array<std::atomic<int>, 1 << 16> sockets_{};
};

// Holds back what is written to a socket, for as long as it lives.
class Cork {
 public:
  explicit Cork(int socket);
  Cork(const Cork&) = delete;
  Cork& operator=(const Cork&) = delete;
  ~Cork();

 private:
  const int socket_;
};

}  // namespace skiff
