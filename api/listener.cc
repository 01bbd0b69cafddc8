#include "api/listener.h"

#include <absl/strings/str_cat.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

namespace skiff {
namespace {

// Sets `port` to the one that was bound. Fails with kInvalidArgument if `host` is no IP address,
// and with kNotFound if the machine does not have it.
absl::StatusOr<Socket> Listen(const std::string& host, int& port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    return absl::InvalidArgumentError("the host must be an IP address or localhost");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);

  Socket listener(socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  const int off = 0;
  // The first lets a restart have the port at once. With the second, [::] takes IPv4 too.
  setsockopt(listener.fd(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address->ai_family == AF_INET6) {
    setsockopt(listener.fd(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  if (!listener.is_open() || bind(listener.fd(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener.fd(), SOMAXCONN) != 0 ||
      getsockname(listener.fd(), address->ai_addr, &address->ai_addrlen) != 0) {
    const bool absent =
        errno == EADDRNOTAVAIL || (!listener.is_open() && address->ai_family == AF_INET6);
    return absl::Status(
        absent ? absl::StatusCode::kNotFound : absl::StatusCode::kFailedPrecondition,
        std::generic_category().message(errno));
  }
  // Both families keep the port in the same place.
  port = ntohs(reinterpret_cast<const sockaddr_in*>(address->ai_addr)->sin_port);
  return listener;
}

}  // namespace

absl::StatusOr<Listener> Listener::Open(Url url) {
  Listener listener{std::move(url)};
  const std::string& host = listener.url.host;
  int& port = listener.url.port;

  // As in etcd, localhost is IPv4's, and "every address" is both families' if there are two.
  const bool everywhere = host.empty() || host == "0.0.0.0";
  absl::StatusOr<Socket> socket = Listen(everywhere            ? "::"
                                         : host == "localhost" ? "127.0.0.1"
                                                               : host,
                                         port);
  if (everywhere && absl::IsNotFound(socket.status())) socket = Listen("0.0.0.0", port);
  if (!socket.ok()) {
    const std::string message =
        absl::StrCat("cannot listen on ", listener.url.ToString(), ": ", socket.status().message());
    return absl::IsInvalidArgument(socket.status()) ? absl::InvalidArgumentError(message)
                                                    : absl::FailedPreconditionError(message);
  }
  listener.socket = *std::move(socket);
  return listener;
}

}  // namespace skiff
