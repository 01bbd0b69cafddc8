// Turns the files and names of TlsOptions into OpenSSL's objects. Every failure is
// kInvalidArgument, and names the file and the cause.
#pragma once

#include <absl/status/statusor.h>
#include <openssl/types.h>

#include <memory>
#include <string>
#include <vector>

namespace skiff {

struct TlsFile {
  // `role` says what it is for, as in "key".
  static absl::StatusOr<TlsFile> Read(const std::string& role, const std::string& path);

  bool operator==(const TlsFile&) const = default;

  std::string title;  // For errors.
  std::string bytes;
};

using Certificates = std::vector<std::shared_ptr<X509>>;
using RevocationLists = std::vector<std::shared_ptr<X509_CRL>>;

struct TlsIdentity {
  Certificates chain;  // The server's own comes first.
  std::shared_ptr<EVP_PKEY> key;
};

// The names are OpenSSL's. If a list is empty, that version of TLS has no suite.
struct CipherSuites {
  std::string tls12;
  std::string tls13;
};

absl::StatusOr<Certificates> ParseCertificates(const TlsFile& file);
absl::StatusOr<TlsIdentity> ParseIdentity(const TlsFile& certificate, const TlsFile& key);
absl::StatusOr<RevocationLists> ParseRevocationLists(const TlsFile& file);
absl::StatusOr<CipherSuites> ParseCipherSuites(const std::vector<std::string>& iana_names);

// Empties this thread's queue of OpenSSL errors, and returns the first one's text.
std::string TakeOpenSslError();

}  // namespace skiff
