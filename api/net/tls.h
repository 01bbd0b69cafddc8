#pragma once

#include <absl/status/statusor.h>
#include <skiff/node_options.h>
#include <skiff/server.h>

#include <memory>
#include <optional>
#include <string>

struct ssl_st;

namespace skiff {

// The TLS settings at one moment, for both protocols. Any thread may call.
class TlsContext {
 public:
  virtual ~TlsContext() = default;

  // The caller owns the result, and must hold this until the handshake is over. Null if memory is
  // short. As on etcd, a client that offers both versions of HTTP gets HTTP/2.
  virtual ssl_st* NewConnection(bool serves_http1) const = 0;
};

// Follows the files that TlsOptions names. It serves one thread.
class TlsFiles {
 public:
  // Fails with kInvalidArgument, naming the file or the option and what is wrong with it.
  static absl::StatusOr<std::unique_ptr<TlsFiles>> Open(const TlsOptions& options,
                                                        const NodeOptions& log_to);
  virtual ~TlsFiles() = default;

  // Reads the files again. One that has become unusable is logged, and its last good contents stay.
  virtual std::shared_ptr<const TlsContext> Current() = 0;
};

// Of the verified certificate that the client showed, if it has one.
std::optional<std::string> CommonName(const ssl_st* connection);

// After a failed handshake, what was wrong with the client's certificate, if anything.
std::optional<std::string> CertificateProblem(const ssl_st* connection);

}  // namespace skiff
