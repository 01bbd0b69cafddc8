#pragma once

#include <absl/status/statusor.h>
#include <skiff/server.h>

#include <memory>
#include <string>
#include <vector>

#include "api/listener.h"
#include "api/tls.h"

namespace skiff {

// What can be checked without reading a file. Refuses a check of clients that no URL would make.
absl::Status CheckTlsOptions(const TlsOptions& tls, bool has_secure_url);

// Everything that a server listens on.
struct Entrances {
  enum class Purpose { kClients, kHttpClients, kMetrics };

  static absl::StatusOr<Entrances> Open(const ServerOptions& options, const NodeOptions& log_to);

  // Those of `listen_urls`, with the ports that were picked.
  std::vector<std::string> ClientUrls() const;
  // Those on which other machines can reach the keys in plain text.
  std::vector<std::string> ExposedUrls() const;

  std::vector<Listener> listeners;
  std::vector<Purpose> purposes;  // One for each listener.
  std::unique_ptr<TlsFiles> tls;  // Null if no listener needs it.
};

}  // namespace skiff
