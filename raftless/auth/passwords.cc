#include "raftless/auth/passwords.h"

#include <crypt.h>
#include <openssl/crypto.h>

#include <memory>
#include <optional>

namespace skiff {
namespace {

// libcrypt would read only up to a zero byte, and so accept too much.
bool HasZeroByte(const std::string& password) { return password.find('\0') != std::string::npos; }

std::optional<std::string> Crypt(const std::string& password, const char* setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* hash = crypt_rn(password.c_str(), setting, scratch.get(), sizeof(crypt_data));
  if (hash == nullptr) return std::nullopt;
  return hash;
}

}  // namespace

absl::StatusOr<std::string> HashPassword(const std::string& password, int cost) {
  if (password.size() > kMaxPasswordBytes) {
    return absl::UnknownError("bcrypt: password length exceeds 72 bytes");
  }
  if (HasZeroByte(password)) {
    return absl::InvalidArgumentError("skiff: a password cannot contain a zero byte");
  }
  char salt[CRYPT_GENSALT_OUTPUT_SIZE];
  if (crypt_gensalt_rn("$2a$", cost, nullptr, 0, salt, sizeof salt) != nullptr) {
    if (std::optional<std::string> hash = Crypt(password, salt)) return *std::move(hash);
  }
  return absl::InternalError("this system's libcrypt cannot make a bcrypt hash");
}

bool IsPassword(const std::string& password, const std::string& hash) {
  // Any other prefix would pick one of libcrypt's weaker methods.
  if (!hash.starts_with("$2") || HasZeroByte(password)) return false;
  const std::optional<std::string> computed = Crypt(password, hash.c_str());
  return computed && computed->size() == hash.size() &&
         CRYPTO_memcmp(computed->data(), hash.data(), hash.size()) == 0;
}

}  // namespace skiff
