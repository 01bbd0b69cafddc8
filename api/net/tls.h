#pragma once

#include <absl/status/statusor.h>
#include <skiff/node_options.h>
#include <skiff/server.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/net/tls_files.h"

namespace skiff {

struct TlsSettings {
  CipherSuites suites;
  TlsIdentity identity;
  Certificates authorities;  // If there are none, clients are not asked for a certificate.
  RevocationLists revoked;
};

// OpenSSL's contexts for one set of settings. Any thread may call.
class TlsContext {
 public:
  static absl::StatusOr<std::shared_ptr<const TlsContext>> Create(const TlsSettings& settings);

  // The caller owns the result, and must hold this until the handshake is over. Null if memory is
  // short. As on etcd, a client that offers both versions of HTTP gets HTTP/2.
  SSL* NewConnection(bool serves_http1) const;

 private:
  RevocationLists revoked_;
  std::shared_ptr<SSL_CTX> both_;
  std::shared_ptr<SSL_CTX> http2_only_;
};

// Keeps a TlsContext up to date with the files that TlsOptions names. One thread may call.
class TlsReloader {
 public:
  explicit TlsReloader(const NodeOptions& log_to) : log_to_(log_to) {}

  // Call this first. Fails with kInvalidArgument, naming the file or the option at fault.
  absl::Status Load(const TlsOptions& options);
  // Reads the files again. One that has become unusable is logged, and its last good contents stay.
  std::shared_ptr<const TlsContext> Current();

 private:
  using Contents = std::vector<TlsFile>;

  // Files that change together. Each group is reloaded by itself, so that a failed rotation of the
  // key does not delay a revocation.
  struct FileGroup {
    absl::StatusOr<Contents> Read() const;

    std::vector<std::pair<std::string, std::string>> roles_and_paths;
    absl::Status (*parse)(const Contents&, TlsSettings&);
    absl::StatusOr<Contents> seen{};
  };

  absl::Status Apply(const FileGroup& group);

  const NodeOptions& log_to_;
  std::vector<FileGroup> groups_;
  TlsSettings settings_;
  std::shared_ptr<const TlsContext> context_;
};

// Returns the Common Name of the client's verified certificate, if it showed one.
std::optional<std::string> CommonName(const SSL* connection);

// After a failed handshake, what was wrong with the client's certificate, if anything.
std::optional<std::string> CertificateProblem(const SSL* connection);

}  // namespace skiff
