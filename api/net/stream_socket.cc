#include "api/net/stream_socket.h"

#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "api/net/tls.h"
#include "api/net/tls_files.h"

namespace skiff {
namespace {

std::optional<size_t> BytesMoved(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

bool WouldBlock(const SSL* tls) {
  const int error = SSL_get_error(tls, 0);
  return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

}  // namespace

void StreamSocket::FreeTls::operator()(SSL* tls) const { SSL_free(tls); }

bool StreamSocket::StartsWithTls() const {
  unsigned char first = 0;
  return recv(fd(), &first, 1, MSG_PEEK) == 1 && first == SSL3_RT_HANDSHAKE;
}

void StreamSocket::StartTls(SSL* tls) {
  tls_.reset(tls);
  SSL_set_fd(tls, fd());
  SSL_set_accept_state(tls);
  // Without this, each record takes two reads.
  SSL_set_read_ahead(tls, 1);
  // An idle connection would otherwise keep 34 KB of buffers.
  SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                        SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
}

absl::StatusOr<StreamSocket::HandshakeStep> StreamSocket::Handshake() {
  ERR_clear_error();
  const int error = SSL_get_error(tls(), SSL_do_handshake(tls()));
  if (error == SSL_ERROR_NONE) return HandshakeStep::kDone;
  if (error == SSL_ERROR_WANT_READ) return HandshakeStep::kNeedsInput;
  if (error == SSL_ERROR_WANT_WRITE) return HandshakeStep::kNeedsOutput;

  absl::Status failure =
      error == SSL_ERROR_SSL
          ? absl::UnauthenticatedError(CertificateProblem(tls()).value_or(TakeOpenSslError()))
          : absl::CancelledError();
  tls_.reset();
  return failure;
}

std::optional<size_t> StreamSocket::Read(std::span<char> buffer) {
  if (tls_ != nullptr) return ReadTls(buffer);
  return BytesMoved(recv(fd(), buffer.data(), buffer.size(), 0));
}

std::optional<size_t> StreamSocket::ReadTls(std::span<char> buffer) {
  ERR_clear_error();
  size_t total = 0;
  do {
    size_t size = 0;
    if (SSL_read_ex(tls(), buffer.data() + total, buffer.size() - total, &size) != 1) {
      const bool has_ended = !WouldBlock(tls());
      has_buffered_input_ = has_ended && total > 0;  // The next Read() reports the end.
      return has_ended && total == 0 ? std::nullopt : std::optional(total);
    }
    total += size;
    has_buffered_input_ = SSL_has_pending(tls()) == 1;
  } while (has_buffered_input_ && total < buffer.size());
  return total;
}

std::optional<size_t> StreamSocket::Write(std::string_view bytes) {
  if (tls_ == nullptr) return BytesMoved(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  ERR_clear_error();
  size_t total = 0;
  for (size_t size = 0; total < bytes.size(); total += size) {
    if (SSL_write_ex(tls(), bytes.data() + total, bytes.size() - total, &size) != 1) {
      return WouldBlock(tls()) ? std::optional(total) : std::nullopt;
    }
  }
  return total;
}

bool StreamSocket::has_unacknowledged_output() const {
  int bytes = 0;
  return ioctl(fd(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void StreamSocket::EndWriting() {
  if (tls_ != nullptr) SSL_shutdown(tls());
  shutdown(fd(), SHUT_WR);
}

}  // namespace skiff
