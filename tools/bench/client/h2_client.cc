#include "client/h2_client.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>

#include <cstring>
#include <list>
#include <optional>

#include "measure.h"

namespace skiff::bench {
namespace {

constexpr size_t kPrefixBytes = 5;  // Before each message: a flag, and its length.
constexpr int32_t kWindowBytes = 1 << 30;

nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(),
          NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

std::string_view Text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

struct H2Client::Call {
  void Queue(std::string_view message) {
    const uint32_t size = htonl(message.size());
    unsent.append(1, '\0')
        .append(reinterpret_cast<const char*>(&size), sizeof size)
        .append(message);
  }

  void Receive(std::string_view bytes) {
    const bool is_continued = !partial.empty();
    if (is_continued) bytes = partial.append(bytes);
    for (uint32_t size = 0; bytes.size() >= kPrefixBytes;
         bytes.remove_prefix(kPrefixBytes + size)) {
      std::memcpy(&size, &bytes[1], sizeof size);
      size = ntohl(size);
      if (bytes.size() < kPrefixBytes + size) break;
      receiver(bytes.substr(kPrefixBytes, size));
    }
    is_continued ? partial.erase(0, partial.size() - bytes.size()) : partial.assign(bytes);
  }

  nghttp2_session* session;
  Receiver receiver;
  bool is_unary;
  int32_t id = 0;
  std::string unsent{};
  std::string partial{};
  std::list<Call>::iterator place{};
};

class H2Client::Connection {
 public:
  explicit Connection(std::unique_ptr<Socket> socket) : socket_(std::move(socket)) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClose);
    nghttp2_session_client_new(&session_, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowBytes};
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
    nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kWindowBytes);
  }

  ~Connection() { nghttp2_session_del(session_); }

  Call& Start(std::string_view method, Receiver receiver, bool is_unary) {
    Call& call = calls_.emplace_front(Call{session_, std::move(receiver), is_unary});
    call.place = calls_.begin();
    const nghttp2_nv headers[] = {Header(":method", "POST"),
                                  Header(":scheme", socket_->is_tls() ? "https" : "http"),
                                  Header(":path", method),
                                  Header(":authority", "localhost"),
                                  Header("content-type", "application/grpc"),
                                  Header("te", "trailers")};
    const nghttp2_data_provider body{.source = {.ptr = &call}, .read_callback = Provide};
    call.id = nghttp2_submit_request(session_, nullptr, headers, std::size(headers), &body, &call);
    Require(call.id > 0, "a call can be made");
    return call;
  }

  // Sends what the socket will take, and says what to wait for.
  pollfd Flush() {
    const uint8_t* frame = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &frame)) > 0;)
      unsent_ += Text(frame, size);
    if (!unsent_.empty()) unsent_.erase(0, socket_->Send(unsent_));
    return {socket_->fd(), static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT)};
  }

  void Receive() {
    const std::string_view bytes = socket_->Receive();
    const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
    Require(nghttp2_session_mem_recv(session_, data, bytes.size()) == std::ssize(bytes),
            "the server speaks HTTP/2");
    if (!failure_.empty()) throw std::runtime_error("a call failed:" + failure_);
  }

 private:
  static Call* CallOf(nghttp2_session* session, int32_t id) {
    return static_cast<Call*>(nghttp2_session_get_stream_user_data(session, id));
  }

  static ssize_t Provide(nghttp2_session*, int32_t, uint8_t* room, size_t size, uint32_t* flags,
                         nghttp2_data_source* source, void*) {
    Call& call = *static_cast<Call*>(source->ptr);
    if (call.unsent.empty()) return NGHTTP2_ERR_DEFERRED;
    size = call.unsent.copy(reinterpret_cast<char*>(room), size);
    call.unsent.erase(0, size);
    if (call.is_unary && call.unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t, void* self) {
    const std::string_view text = Text(value, value_size);
    if ((Text(name, name_size) == "grpc-status" && text != "0") ||
        (Text(name, name_size) == "grpc-message" && !text.empty())) {
      static_cast<Connection*>(self)->failure_.append(" ").append(text);
    }
    return 0;
  }

  // An exception must not pass through nghttp2.
  static int OnData(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* bytes,
                    size_t size, void* self) try {
    CallOf(session, id)->Receive(Text(bytes, size));
    return 0;
  } catch (const std::exception& error) {
    static_cast<Connection*>(self)->failure_.append(" ").append(error.what());
    return 0;
  }

  static int OnClose(nghttp2_session* session, int32_t id, uint32_t error, void* self) {
    auto& connection = *static_cast<Connection*>(self);
    const Call& call = *CallOf(session, id);
    if (error != NGHTTP2_NO_ERROR || !call.is_unary) connection.failure_ += " its stream was ended";
    if (call.is_unary) connection.calls_.erase(call.place);
    return 0;
  }

  const std::unique_ptr<Socket> socket_;
  nghttp2_session* session_ = nullptr;
  std::list<Call> calls_;
  std::string unsent_;
  std::string failure_;
};

H2Client::H2Client() = default;
H2Client::~H2Client() = default;

std::unique_ptr<H2Client> H2Client::Connect(int port, SSL_CTX* tls, int connections) {
  std::unique_ptr<H2Client> client(new H2Client);
  while (connections-- > 0) {
    std::unique_ptr<Socket> socket = Socket::Connect(port, tls);
    if (socket == nullptr) return nullptr;
    // A server does not wait long for a new connection's first bytes.
    client->connections_.emplace_back(std::make_unique<Connection>(std::move(socket)))->Flush();
  }
  return client;
}

void H2Client::Unary(std::string_view method, std::string_view request, Receiver receiver) {
  connections_[turn_++ % connections_.size()]
      ->Start(method, std::move(receiver), /*is_unary=*/true)
      .Queue(request);
}

H2Client::Call& H2Client::Stream(std::string_view method, Receiver receiver) {
  return connections_[turn_++ % connections_.size()]->Start(method, std::move(receiver),
                                                            /*is_unary=*/false);
}

void H2Client::Send(Call& stream, std::string_view message) {
  stream.Queue(message);
  nghttp2_session_resume_data(stream.session, stream.id);
}

void H2Client::RunUntil(const std::function<bool()>& is_done) {
  std::vector<pollfd> sockets(connections_.size());
  for (Time::time_point heard = Time::now(); !is_done();) {
    for (size_t i = 0; i < sockets.size(); ++i) sockets[i] = connections_[i]->Flush();
    if (poll(sockets.data(), sockets.size(), /*timeout=*/1) > 0) heard = Time::now();
    Require(Time::now() - heard < std::chrono::minutes(1), "the server answers within a minute");
    for (size_t i = 0; i < sockets.size(); ++i) {
      if ((sockets[i].revents & ~POLLOUT) != 0) connections_[i]->Receive();
    }
  }
}

std::string H2Client::Ask(std::string_view method, std::string_view request) {
  std::optional<std::string> reply;
  Unary(method, request, [&](std::string_view message) { reply = message; });
  RunUntil([&] { return reply.has_value(); });
  return *reply;
}

}  // namespace skiff::bench
