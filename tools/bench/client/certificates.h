#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace skiff::bench {

// What mutual TLS on the loopback address needs: a new authority, and certificates from it for a
// server and a client. The keys are P-256.
class Certificates {
 public:
  // Writes the server's files in `directory`.
  explicit Certificates(const std::filesystem::path& directory);

  // etcd's flags for a server that demands the client's certificate.
  const std::vector<std::string>& server_flags() const { return server_flags_; }
  SSL_CTX* client() const { return client_.get(); }

 private:
  std::vector<std::string> server_flags_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> client_;
};

}  // namespace skiff::bench
