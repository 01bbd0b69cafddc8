#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "api/http/http.h"

namespace skiff {

// Reads one HTTP/1 request. Beast stays behind this header, since it is slow to compile.
class HttpParser {
 public:
  // For the request line and the headers together.
  static constexpr size_t kMaxHeadBytes = 32 << 10;

  enum class Stage { kHead, kBody, kDone, kRefused };

  struct Result {
    Stage stage = Stage::kHead;

    // These are set from kBody on, but the request has its body only at kDone.
    HttpRequest request;
    bool is_http_1_0 = false;
    bool keep_alive = false;
    bool expects_continue = false;
    size_t body_bytes = 0;  // So far.

    // These are set at kRefused.
    int status = 0;
    std::string problem;
  };

  static std::unique_ptr<HttpParser> Create(size_t max_body_bytes);
  virtual ~HttpParser() = default;

  // Returns how many bytes it took. Offer the rest again, with those that follow.
  virtual size_t Feed(std::string_view bytes) = 0;
  virtual Result& result() = 0;
};

// "Not Found" for 404.
std::string_view HttpReason(int status);

}  // namespace skiff
