#include "client/socket.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "measure.h"

namespace skiff::bench {
namespace {

// OpenSSL reads this much at once, so that many records cost one system call.
constexpr size_t kReadAheadBytes = 64 << 10;
constexpr size_t kReceiveBytes = 256 << 10;

}  // namespace

std::unique_ptr<Socket> Socket::Connect(int port, SSL_CTX* tls) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Require(fd >= 0, "the limit on open files allows another socket");
  std::unique_ptr<Socket> result(new Socket(fd));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return nullptr;
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (tls != nullptr) {
    const timeval handshake_timeout{.tv_sec = 60};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &handshake_timeout, sizeof handshake_timeout);
    SSL* const session = result->tls_ = SSL_new(tls);
    Require(session != nullptr && SSL_set_fd(session, fd) == 1, "TLS can be set up");
    SSL_set_mode(session, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_default_read_buffer_len(session, kReadAheadBytes);
    Require(SSL_connect(session) == 1, "the TLS handshake succeeds");
    SSL_set_read_ahead(session, 1);
  }
  fcntl(fd, F_SETFL, O_NONBLOCK);
  return result;
}

Socket::~Socket() {
  SSL_free(tls_);
  close(fd_);
}

size_t Socket::Send(std::string_view bytes) {
  const ssize_t sent = is_tls() ? SSL_write(tls_, bytes.data(), bytes.size())
                                : send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent > 0) return sent;
  RequireWouldBlock(sent);
  return 0;
}

std::string_view Socket::Receive() {
  thread_local std::vector<char> bytes(kReceiveBytes);
  size_t size = 0;
  // poll() cannot see the records that OpenSSL has read ahead, so all of them are taken now.
  do {
    if (bytes.size() - size < kReadAheadBytes) bytes.resize(2 * bytes.size());
    const size_t room = bytes.size() - size;
    const ssize_t got =
        is_tls() ? SSL_read(tls_, &bytes[size], room) : recv(fd_, &bytes[size], room, 0);
    if (got <= 0) {
      RequireWouldBlock(got);
      break;
    }
    size += got;
  } while (is_tls() && SSL_has_pending(tls_) == 1);
  return {bytes.data(), size};
}

void Socket::RequireWouldBlock(ssize_t result) const {
  bool would_block = result < 0 && errno == EAGAIN;
  if (is_tls()) {
    const int error = SSL_get_error(tls_, result);
    would_block = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
  }
  Require(would_block, "the connection lasts");
}

int FreePort() {
  static std::set<int> given;  // The kernel may offer a port again before its server has bound it.
  for (;;) {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    Require(bind(fd, generic, size) == 0 && getsockname(fd, generic, &size) == 0, "a port is free");
    close(fd);
    if (const int port = ntohs(address.sin_port); given.insert(port).second) return port;
  }
}

}  // namespace skiff::bench
