#include "api/net/acceptor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "raftless/util/thread_pool.h"

namespace skiff {
namespace {

// None of this matters to a unix socket.
void Tune(const UniqueFd& connection) {
  const int on = 1;
  setsockopt(connection.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // A short reply would wait behind whatever the kernel has taken and not yet sent.
  const int unsent_bytes = 128 << 10;
  setsockopt(connection.fd(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof unsent_bytes);
  // HTTP has no pings, so only the kernel can find out that a quiet client's machine has gone.
  const int seconds = 30;
  setsockopt(connection.fd(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(connection.fd(), IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
  setsockopt(connection.fd(), IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
}

// If connections took every descriptor, the store could not open its next file. Descriptors are
// given out lowest first, so refusing the high ones keeps that many free.
bool IsReservedForStore(const UniqueFd& socket) {
  constexpr rlim_t kMostReserved = 640;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  return static_cast<rlim_t>(socket.fd()) >=
         limit.rlim_cur - std::min(kMostReserved, limit.rlim_cur / 2);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Acceptor>> Acceptor::Start(std::vector<Listener> listeners,
                                                          Receiver receiver) {
  UniqueFd stop(eventfd(0, EFD_CLOEXEC));
  if (!stop.is_open()) return absl::ResourceExhaustedError(std::generic_category().message(errno));
  return std::unique_ptr<Acceptor>(
      new Acceptor(std::move(listeners), std::move(receiver), std::move(stop)));
}

Acceptor::Acceptor(std::vector<Listener> listeners, Receiver receiver, UniqueFd stop)
    : listeners_(std::move(listeners)),
      receiver_(std::move(receiver)),
      stop_(std::move(stop)),
      thread_(&Acceptor::Run, this) {}

Acceptor::~Acceptor() {
  eventfd_write(stop_.fd(), 1);
  thread_.join();
}

void Acceptor::Run() {
  NameThisThread("skiff-accept");
  std::vector<pollfd> watched;
  watched.reserve(listeners_.size() + 1);
  for (const Listener& listener : listeners_) watched.push_back({listener.socket.fd(), POLLIN});
  pollfd& stop = watched.emplace_back(pollfd{stop_.fd(), POLLIN});

  while (stop.revents == 0) {
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    for (size_t i = 0; i < listeners_.size(); ++i) {
      // A listener stays readable while we cannot accept, so pause rather than spin.
      if (watched[i].revents != 0 && !AcceptOne(i)) poll(&stop, 1, /*timeout=*/50);
    }
  }
}

bool Acceptor::AcceptOne(size_t listener) {
  UniqueFd connection(
      accept4(listeners_[listener].socket.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!connection.is_open()) return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
  if (IsReservedForStore(connection)) return true;
  Tune(connection);
  receiver_(listener, std::move(connection));
  return true;
}

}  // namespace skiff
