#pragma once

#include <absl/status/statusor.h>
#include <skiff/server.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "api/net/listener.h"
#include "api/net/tls.h"

namespace skiff {

// What can be checked without reading a file. Refuses a check of clients that no URL would make.
absl::Status CheckTlsOptions(const TlsOptions& tls, bool has_secure_url);

// Everything that a server listens on.
struct Listeners {
  enum class Role { kClients, kHttpClients, kMetrics };

  struct Entry {
    Listener listener;
    Role role;
    std::vector<Url> urls;  // Two, if the address is served both with TLS and without.

    bool has_tls() const { return std::ranges::any_of(urls, &Url::is_secure); }
    bool has_plain_text() const { return !std::ranges::all_of(urls, &Url::is_secure); }
  };

  static absl::StatusOr<Listeners> Open(const ServerOptions& options, const NodeOptions& log_to);

  // The URLs on which other machines can reach the keys in plain text.
  std::vector<std::string> ExposedUrls() const;

  std::vector<Entry> all;
  std::vector<std::string> client_urls;  // Those of `listen_urls`, with the ports that were picked.
  std::unique_ptr<TlsFiles> tls;         // Null if no listener needs it.
};

}  // namespace skiff
