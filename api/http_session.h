#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/event_loop.h"
#include "api/http.h"

namespace skiff {

// A client whose first bytes have shown that it speaks HTTP/1.
struct HttpClient {
  std::unique_ptr<Connection> connection;
  std::string first_bytes;
  bool is_secure = false;
  std::optional<std::string> common_name;
  LoopSession::Time::time_point deadline;  // For the headers of its first request.
};

struct Backend;

// Answers the client's requests, one after another. `backend` and `routes` must outlive it.
std::shared_ptr<LoopSession> MakeHttpSession(EventLoop& loop, const Backend& backend,
                                             const HttpRoutes& routes, HttpClient client);

}  // namespace skiff
