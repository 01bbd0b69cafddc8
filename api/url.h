#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace skiff {

// A server's address, as etcd writes it: scheme://host:port.
struct Url {
  // Fails with kInvalidArgument, saying what is wrong with `text`.
  static absl::StatusOr<Url> Parse(std::string_view text);

  std::string ToString() const;

  std::string scheme;
  std::string host;  // An IPv6 address is without its brackets.
  int port = 0;
};

}  // namespace skiff
