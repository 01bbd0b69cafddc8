#include "api/net/listeners.h"

#include <algorithm>
#include <utility>

#include "api/net/tls_files.h"
#include "raftless/util/log.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

bool ChecksClients(const TlsOptions& tls) {
  return tls.client_cert_auth || !tls.trusted_ca_file.empty() || !tls.crl_file.empty();
}

absl::StatusOr<std::unique_ptr<TlsReloader>> OpenTls(const std::vector<Url>& urls,
                                                     const TlsOptions& tls,
                                                     const NodeOptions& log_to) {
  const auto secure = std::ranges::find_if(urls, &Url::is_secure);
  SKIFF_TRY(CheckTlsOptions(tls, secure != urls.end()));
  if (secure == urls.end()) return nullptr;
  if (tls.cert_file.empty() || tls.key_file.empty()) {
    return absl::InvalidArgumentError("cannot listen on " + secure->ToString() +
                                      ": TLS needs both a cert-file and a key-file");
  }
  auto reloader = std::make_unique<TlsReloader>(log_to);
  SKIFF_TRY(reloader->Load(tls));
  return reloader;
}

// As in etcd, http and https may share an address. Each port 0 is a different one.
bool CanShareAddress(const Url& a, const Url& b) {
  return a.is_secure() != b.is_secure() && a.is_unix() == b.is_unix() &&
         (a.is_unix() ? a.path == b.path : a.port != 0 && a.port == b.port && a.host == b.host);
}

// Adds `url` to the listener that has its address, or opens one. Returns it with its real port.
absl::StatusOr<Url> Listen(const Url& url, ListenerRole role,
                           std::vector<ConfiguredListener>& configured) {
  for (ConfiguredListener& other : configured) {
    if (other.role == role && other.urls.size() == 1 && CanShareAddress(url, other.urls[0])) {
      return other.urls.emplace_back(url);
    }
  }
  SKIFF_ASSIGN(Listener listener, Listener::Open(url));
  Url bound = listener.url;
  configured.push_back({std::move(listener), role, {bound}});
  return bound;
}

}  // namespace

absl::Status CheckTlsOptions(const TlsOptions& tls, bool has_secure_url) {
  if (!has_secure_url && ChecksClients(tls)) {
    return absl::InvalidArgumentError(
        "client-cert-auth, trusted-ca-file and client-crl-file have no effect without an https or "
        "unixs URL to listen on");
  }
  if (tls.trusted_ca_file.empty() && ChecksClients(tls)) {
    return absl::InvalidArgumentError(
        std::string(tls.client_cert_auth ? "client-cert-auth" : "client-crl-file") +
        " needs a trusted-ca-file to check clients' certificates against");
  }
  return ParseCipherSuites(tls.cipher_suites).status();
}

absl::StatusOr<Listeners> Listeners::Open(const ServerOptions& options, const NodeOptions& log_to) {
  if (options.listen_urls.empty())
    return absl::InvalidArgumentError("there is no URL to listen on");
  Listeners listeners;
  std::vector<Url> urls;
  std::vector<ListenerRole> roles;
  for (const auto& [texts, role] :
       {std::pair(&options.listen_urls, ListenerRole::kClients),
        std::pair(&options.listen_http_urls, ListenerRole::kHttpClients),
        std::pair(&options.listen_metrics_urls, ListenerRole::kMetrics)}) {
    for (const std::string& text : *texts) {
      SKIFF_ASSIGN(Url url, Url::Parse(text));
      urls.push_back(std::move(url));
      roles.push_back(role);
    }
  }
  const TlsOptions& tls = options.tls;
  SKIFF_ASSIGN(listeners.tls, OpenTls(urls, tls, log_to));

  const bool wants_tls =
      !tls.cert_file.empty() || !tls.key_file.empty() || !tls.cipher_suites.empty();
  for (size_t i = 0; i < urls.size(); ++i) {
    SKIFF_ASSIGN(const Url url, Listen(urls[i], roles[i], listeners.configured));
    if (wants_tls && !urls[i].is_secure() && roles[i] != ListenerRole::kMetrics) {
      Log(log_to, LogLevel::kWarning,
          "the TLS settings do not apply to " + url.ToString() + ", which is plain text");
    }
    if (roles[i] == ListenerRole::kClients) listeners.client_urls.push_back(url.ToString());
  }
  return listeners;
}

std::vector<std::string> Listeners::ExposedUrls() const {
  std::vector<std::string> urls;
  for (const ConfiguredListener& each : configured) {
    if (each.role == ListenerRole::kMetrics || each.listener.is_local) continue;
    for (const Url& url : each.urls) {
      if (!url.is_secure()) urls.push_back(url.ToString());
    }
  }
  return urls;
}

}  // namespace skiff
