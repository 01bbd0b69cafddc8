#include "api/cork.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <charconv>
#include <cstdint>

namespace skiff {
namespace {

void SetCorked(int socket, int corked) {
  if (socket == SocketsByPort::kUnknown) return;
  setsockopt(socket, IPPROTO_TCP, TCP_CORK, &corked, sizeof corked);
}

}  // namespace

void SocketsByPort::Add(int socket) {
  sockaddr_in6 peer{};  // An IPv4 address has its family and port in the same places.
  socklen_t size = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return;
  if (peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6) {
    sockets_[ntohs(peer.sin6_port)] = socket;
  }
}

int SocketsByPort::Find(std::string_view peer) const {
  if (!peer.starts_with("ipv")) return kUnknown;
  peer.remove_prefix(peer.rfind(':') + 1);
  uint16_t port = 0;
  std::from_chars(peer.data(), peer.data() + peer.size(), port);
  return sockets_[port];
}

Cork::Cork(int socket) : socket_(socket) { SetCorked(socket_, 1); }

Cork::~Cork() { SetCorked(socket_, 0); }

}  // namespace skiff
