#include "api/grpc/grpc_headers.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace skiff {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kContentType = "application/grpc";
constexpr size_t kMaxMessageBytes = 4 << 10;

// Zero if there is no such unit.
std::chrono::nanoseconds TimeoutUnit(char letter) {
  constexpr std::string_view kLetters = "HMSmun";
  constexpr std::array<std::chrono::nanoseconds, 6> kUnits = {1h, 1min, 1s, 1ms, 1us, 1ns};
  const size_t index = kLetters.find(letter);
  return index == std::string_view::npos ? 0ns : kUnits[index];
}

// With an `http_status`, the response's headers go in the same frame.
void SendStatus(Http2Stream& stream, const absl::Status& status, std::string_view http_status) {
  const std::string code = std::to_string(status.raw_code());
  const std::string message = PercentEncode({status.message().data(), status.message().size()});
  const std::array<Http2Header, 4> all = {{{":status", http_status},
                                           {"content-type", kContentType},
                                           {"grpc-status", code},
                                           {"grpc-message", message}}};
  stream.SendHeaders({all.begin() + (http_status.empty() ? 2 : 0),  //
                      all.end() - (message.empty() ? 1 : 0)},
                     /*ends_stream=*/true);
}

}  // namespace

bool IsGrpc(const Http2Request& request) {
  std::string_view type = request.Find("content-type").value_or("");
  if (!type.starts_with(kContentType)) return false;
  type.remove_prefix(kContentType.size());
  return type.empty() || type[0] == '+' || type[0] == ';';
}

absl::StatusOr<std::chrono::nanoseconds> ParseTimeout(std::string_view text) {
  constexpr size_t kMaxDigits = 8;
  if (text.size() >= 2 && text.size() <= kMaxDigits + 1) {
    const std::chrono::nanoseconds unit = TimeoutUnit(text.back());
    uint32_t count = 0;
    if (unit > 0ns && std::from_chars(&text.front(), &text.back(), count).ptr == &text.back()) {
      return unit * std::min<int64_t>(count, 365 * 24h / unit);
    }
  }
  return absl::InternalError(absl::StrCat(
      "malformed grpc-timeout: \"", absl::CHexEscape(std::string(text.substr(0, 100))), "\""));
}

std::string PercentEncode(std::string_view message) {
  std::string encoded;
  for (const unsigned char byte : message) {
    if (encoded.size() >= kMaxMessageBytes) break;
    if (byte >= ' ' && byte <= '~' && byte != '%') {
      encoded += static_cast<char>(byte);
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", byte);
    }
  }
  // A header may not start or end with a space.
  if (encoded.ends_with(' ')) encoded.replace(encoded.size() - 1, 1, "%20");
  if (encoded.starts_with(' ')) encoded.replace(0, 1, "%20");
  return encoded;
}

void SendResponseHeaders(Http2Stream& stream) {
  constexpr std::array<Http2Header, 2> kHeaders = {
      {{":status", "200"}, {"content-type", kContentType}}};
  stream.SendHeaders(kHeaders, /*ends_stream=*/false);
}

void SendTrailers(Http2Stream& stream, const absl::Status& status) {
  SendStatus(stream, status, "");
}

void SendTrailersOnly(Http2Stream& stream, const absl::Status& status, int http_status) {
  SendStatus(stream, status, std::to_string(http_status));
}

}  // namespace skiff
