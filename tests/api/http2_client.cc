#include "http2_client.h"

#include <poll.h>

#include <array>
#include <cerrno>
#include <stdexcept>

#include "support/waiting.h"

namespace skiff {
namespace {

uint8_t* Bytes(const std::string& text) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
}

std::string Text(const uint8_t* bytes, size_t size) { return {bytes, bytes + size}; }

}  // namespace

struct Http2Client::Callbacks {
  static Http2Client& Of(void* client) { return *static_cast<Http2Client*>(client); }

  static ssize_t Write(nghttp2_session*, const uint8_t* bytes, size_t size, int, void* client) {
    const ssize_t sent = send(Of(client).socket_.fd(), bytes, size, MSG_NOSIGNAL);
    if (sent >= 0) return sent;
    return errno == EAGAIN ? ssize_t{NGHTTP2_ERR_WOULDBLOCK} : static_cast<ssize_t>(size);
  }

  static ssize_t Fill(nghttp2_session*, int32_t id, uint8_t* room, size_t size, uint32_t* flags,
                      nghttp2_data_source* source, void* client) {
    std::string& unsent = Of(client)[id].unsent;
    size = unsent.copy(reinterpret_cast<char*>(room), size);
    unsent.erase(0, size);
    const bool ends = source->fd != 0;
    if (unsent.empty())
      *flags |= NGHTTP2_DATA_FLAG_EOF | (ends ? 0 : NGHTTP2_DATA_FLAG_NO_END_STREAM);
    ++Of(client).other_frames_;
    return static_cast<ssize_t>(size);
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t,
                      void* client) {
    Of(client)[frame->hd.stream_id].headers[Text(name, name_size)] = Text(value, value_size);
    return 0;
  }

  static int OnData(nghttp2_session*, uint8_t, int32_t id, const uint8_t* bytes, size_t size,
                    void* client) {
    Of(client)[id].body += Text(bytes, size);
    return 0;
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* client) {
    Http2Client& self = Of(client);
    const bool is_pong = frame->hd.type == NGHTTP2_PING && frame->hd.flags == NGHTTP2_FLAG_ACK;
    ++(is_pong ? self.pongs_ : self.other_frames_);
    if (frame->hd.type == NGHTTP2_DATA) self.data_frames.push_back(frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_GOAWAY) self.goaways.push_back(frame->goaway.last_stream_id);
    return 0;
  }

  static int OnClose(nghttp2_session*, int32_t id, uint32_t code, void* client) {
    Of(client)[id].close_code = code;
    return 0;
  }
};

Http2Client::Http2Client(TestLoop& loop, MemoryBudget& memory, Http2Connection::Router router,
                         const Http2Options& options)
    : loop_(loop) {
  std::pair<UniqueFd, UniqueFd> ends = SocketPair();
  socket_ = std::move(ends.first);
  loop.Run([&] {
    loop->Add(std::make_shared<Http2Connection>(
        *loop, NewClient{.socket = StreamSocket(std::move(ends.second))}, options, memory,
        std::move(router)));
  });

  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_send_callback(callbacks, Callbacks::Write);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::OnData);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::OnFrame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::OnClose);
  nghttp2_option* option = nullptr;
  nghttp2_option_new(&option);
  nghttp2_option_set_no_auto_window_update(option, 1);
  nghttp2_option_set_max_send_header_block_length(option, 1 << 20);
  nghttp2_session_client_new2(&session_, callbacks, this, option);
  nghttp2_option_del(option);
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
  OpenWindow(0, 1 << 30);
  Settle();
}

Http2Client::~Http2Client() { nghttp2_session_del(session_); }

int32_t Http2Client::Start(const Headers& headers, std::string body, bool ends) {
  std::vector<nghttp2_nv> fields;
  const Headers method = {{":method", "POST"}};
  for (const Headers* some : {&method, &headers}) {
    for (const auto& [name, value] : *some) {
      fields.push_back(
          {Bytes(name), Bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
    }
  }
  const nghttp2_data_provider provider{{.fd = ends ? 1 : 0}, Callbacks::Fill};
  const int32_t id =
      nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(), &provider, nullptr);
  exchanges_[id].unsent = std::move(body);
  return id;
}

void Http2Client::SetInitialWindow(uint32_t bytes) {
  const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, bytes};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &setting, 1);
}

void Http2Client::OpenWindow(int32_t id, int32_t bytes) {
  nghttp2_submit_window_update(session_, NGHTTP2_FLAG_NONE, id, bytes);
}

void Http2Client::Cancel(int32_t id) {
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
}

void Http2Client::Until(const std::function<bool()>& is_done) {
  for (Send(); !is_done(); Send()) {
    if (has_ended) throw std::runtime_error("the connection has ended");
    pollfd wanted{socket_.fd(), POLLIN, 0};
    if (nghttp2_session_want_write(session_) != 0) wanted.events |= POLLOUT;
    if (poll(&wanted, 1, std::chrono::milliseconds(kTimeout).count()) == 0) {
      throw std::runtime_error("the server is silent");
    }
    Receive();
  }
}

// A ping and its answer overtake other frames, so it takes two quiet round trips to be sure.
void Http2Client::Settle() {
  for (int quiet_trips = 0; quiet_trips < 2;) {
    const int frames = other_frames_;
    const int pongs = pongs_;
    nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr);
    Until([&] { return pongs_ > pongs; });
    loop_.Run([] {});
    quiet_trips = other_frames_ == frames ? quiet_trips + 1 : 0;
  }
}

void Http2Client::Send() { SKIFF_CHECK(nghttp2_session_send(session_) == 0); }

void Http2Client::Receive() {
  std::array<uint8_t, 64 << 10> room;
  const ssize_t size = recv(socket_.fd(), room.data(), room.size(), 0);
  if (size > 0) SKIFF_CHECK(nghttp2_session_mem_recv(session_, room.data(), size) == size);
  has_ended = size == 0 || (size < 0 && errno != EAGAIN);
}

}  // namespace skiff
