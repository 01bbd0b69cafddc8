#pragma once

#include <nghttp2/nghttp2.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/http2/http2_connection.h"
#include "support/test_loop.h"

namespace skiff {

// An nghttp2 client of a new Http2Connection, over a socket pair. It moves bytes only in Until()
// and Settle(), and opens a stream's window only when told to.
class Http2Client {
 public:
  using Headers = std::vector<std::pair<std::string, std::string>>;

  struct Exchange {
    std::string unsent;                          // Of the request's body.
    std::map<std::string, std::string> headers;  // Of the response, with its trailers.
    std::string body;
    std::optional<uint32_t> close_code;
  };

  Http2Client(TestLoop& loop, MemoryBudget& memory, Http2Connection::Router router,
              const Http2Options& options = {});
  ~Http2Client();

  // Starts a request, and gives its stream's id.
  int32_t Start(const Headers& headers = {}, std::string body = "", bool ends = false);
  void SetInitialWindow(uint32_t bytes);
  void OpenWindow(int32_t id, int32_t bytes);
  void Cancel(int32_t id);

  // Throws if the connection ends first, or stays silent for kTimeout.
  void Until(const std::function<bool()>& is_done);
  // Returns once neither side has more that it may send.
  void Settle();

  Exchange& operator[](int32_t id) { return exchanges_[id]; }
  nghttp2_session* session() const { return session_; }

  std::vector<int32_t> data_frames;  // Their streams, in the order of arrival.
  std::vector<int32_t> goaways;      // The last stream that each named.
  bool has_ended = false;

 private:
  struct Callbacks;

  void Send();
  void Receive();

  TestLoop& loop_;
  UniqueFd socket_;
  nghttp2_session* session_ = nullptr;
  std::map<int32_t, Exchange> exchanges_;
  int pongs_ = 0;
  int other_frames_ = 0;  // Sent or received.
};

}  // namespace skiff
