#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>
#include <string_view>

#include "store/base/check.h"

namespace skiff {

// A snapshot ends with this digest of all that comes before.
class Sha256 {
 public:
  static constexpr int kBytes = 32;

  Sha256() { SKIFF_CHECK(EVP_DigestInit(context_.get(), EVP_sha256()) == 1); }

  void Add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  std::string Finish() {
    std::string digest(kBytes, '\0');
    EVP_DigestFinal(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return digest;
  }

 private:
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(),
                                                                    EVP_MD_CTX_free};
};

}  // namespace skiff
