#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

struct evp_pkey_st;

namespace skiff {

// JSON Web Signatures by one method and one key. Debian's JWT library lacks two of the five
// families that etcd accepts, so this calls OpenSSL. Any thread may call.
class Signer {
 public:
  struct Method;

  // `method` is HS, RS, PS or ES with 256, 384 or 512, or EdDSA. Either file may be left empty:
  // with only a public key, it verifies and cannot sign.
  static absl::StatusOr<Signer> Load(const std::string& method, const std::string& private_key_file,
                                     const std::string& public_key_file);

  const char* method() const;
  absl::StatusOr<std::string> Sign(const std::string& message) const;
  bool Verify(const std::string& message, const std::string& signature) const;

 private:
  Signer(const Method& method, std::shared_ptr<evp_pkey_st> key, bool can_sign)
      : method_(&method), key_(std::move(key)), can_sign_(can_sign) {}

  const Method* method_;
  std::shared_ptr<evp_pkey_st> key_;
  bool can_sign_;
};

}  // namespace skiff
