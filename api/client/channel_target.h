#pragma once

#include <absl/status/statusor.h>
#include <skiff/client.h>

#include <string>

namespace skiff {

// An endpoint and its TLS files, checked and put as gRPC wants them.
struct ChannelTarget {
  // Fails with kInvalidArgument, naming the endpoint or the file.
  static absl::StatusOr<ChannelTarget> Parse(const std::string& endpoint,
                                             const ClientOptions& options);

  std::string name;
  bool is_secure = false;
  // In PEM, or empty.
  std::string authorities{};
  std::string certificate{};
  std::string key{};
};

}  // namespace skiff
