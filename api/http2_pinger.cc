#include "api/http2_pinger.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <utility>

namespace skiff {
namespace {

// From RFC 9113.
constexpr char kPreface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
constexpr size_t kHeaderBytes = 9;
constexpr char kSettings = 4;
constexpr char kPing = 6;
constexpr char kAck = 1;

// For stream zero, and a payload under 128 bytes.
std::string Frame(char type, char flags, const std::string& payload = "") {
  return std::string{0, 0, static_cast<char>(payload.size()), type, flags, 0, 0, 0, 0} + payload;
}

}  // namespace

Http2Pinger::Http2Pinger(Socket connection) : connection_(std::move(connection)) {
  Send(kPreface + Frame(kSettings, 0));
}

void Http2Pinger::Ping() {
  Send(Frame(kPing, 0, std::string(8, '\0')));
  std::string header;
  std::string payload;
  while (Receive(header, kHeaderBytes)) {
    const auto byte = [&](int index) { return size_t{static_cast<uint8_t>(header[index])}; };
    if (!Receive(payload, byte(0) << 16 | byte(1) << 8 | byte(2))) return;
    const char type = header[3];
    if ((header[4] & kAck) != 0) {
      if (type == kPing) return;
    } else if (type == kPing || type == kSettings) {
      Send(Frame(type, kAck, type == kPing ? payload : ""));
    }
  }
}

void Http2Pinger::Send(const std::string& bytes) {
  // The socket's buffer always has room. If the server has gone, Receive() finds out.
  send(connection_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

bool Http2Pinger::Receive(std::string& bytes, size_t size) {
  bytes.resize(size);
  for (size_t have = 0; have < size;) {
    const ssize_t got = recv(connection_.fd(), bytes.data() + have, size - have, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) have += got;
  }
  return true;
}

}  // namespace skiff
