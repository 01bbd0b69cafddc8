#include "api/wire/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace skiff {

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  const auto invalid = [&](const char* problem) {
    return absl::InvalidArgumentError(
        absl::StrCat("the URL \"", absl::CHexEscape(std::string(text)), "\" ", problem));
  };
  if (!std::ranges::all_of(text, absl::ascii_isgraph)) {
    return invalid("has a space or a character that is not ASCII");
  }

  Url url;
  const size_t scheme_end = text.find("://");
  url.scheme = text.substr(0, scheme_end);
  if (scheme_end == std::string_view::npos ||
      (url.scheme != "http" && url.scheme != "https" && !url.is_unix())) {
    return invalid("must start with http://, https://, unix:// or unixs://");
  }
  std::string_view address = text.substr(scheme_end + 3);
  if (url.is_unix()) {
    if (address.empty()) return invalid("needs a path");
    url.path = address;
    return url;
  }
  if (address.ends_with('/')) address.remove_suffix(1);
  if (address.find('/') != std::string_view::npos) return invalid("must not have a path");

  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.ends_with(']')) return invalid("needs a port");
  uint16_t port = 0;
  const char* const end = address.data() + address.size();
  const auto [parsed_to, error] = std::from_chars(address.data() + colon + 1, end, port);
  if (error != std::errc() || parsed_to != end) return invalid("needs a port from 0 to 65535");
  url.port = port;

  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return invalid("needs brackets around its IPv6 address");
  }
  url.host = host;
  return url;
}

std::string Url::ToString() const {
  if (is_unix()) return absl::StrCat(scheme, "://", path);
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return absl::StrCat(scheme, "://", is_ipv6 ? "[" + host + "]" : host, ":", port);
}

}  // namespace skiff
