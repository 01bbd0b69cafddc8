#include "api/net/tls_files.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <string_view>

#include "store/base/read_file.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr size_t kMaxFileBytes = 16 << 20;

absl::Status Invalid(const TlsFile& file, const std::string& problem) {
  ERR_clear_error();
  return absl::InvalidArgumentError(absl::StrCat(file.title, " ", problem));
}

std::unique_ptr<BIO, int (*)(BIO*)> Reader(const TlsFile& file) {
  return {BIO_new_mem_buf(file.bytes.data(), static_cast<int>(file.bytes.size())), BIO_free};
}

// OpenSSL would otherwise ask at the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

// Every PEM block of one kind. A damaged block fails them all.
template <typename T>
absl::StatusOr<std::vector<std::shared_ptr<T>>> ReadBlocks(
    const TlsFile& file, T* (*read)(BIO*, T**, pem_password_cb*, void*), void (*destroy)(T*)) {
  ERR_clear_error();
  const auto reader = Reader(file);
  std::vector<std::shared_ptr<T>> blocks;
  while (T* block = read(reader.get(), nullptr, NoPassword, nullptr))
    blocks.emplace_back(block, destroy);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Invalid(file, "is damaged: " + TakeOpenSslError());
  }
  ERR_clear_error();
  return blocks;
}

}  // namespace

absl::StatusOr<TlsFile> TlsFile::Read(const std::string& role, const std::string& path) {
  TlsFile file{
      .title = absl::StrCat("the TLS ", role, " file \"", absl::Utf8SafeCHexEscape(path), "\"")};
  // A pipe could block the accepting thread, which reads these files for each new connection.
  if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    return Invalid(file, "is not a regular file");
  }
  absl::StatusOr<std::string> bytes = ReadSmallFile(path, kMaxFileBytes);
  if (absl::IsOutOfRange(bytes.status())) return Invalid(file, "is over 16 MiB");
  if (!bytes.ok()) return Invalid(file, absl::StrCat("cannot be read: ", bytes.status().message()));
  file.bytes = *std::move(bytes);
  return file;
}

absl::StatusOr<Certificates> ParseCertificates(const TlsFile& file) {
  SKIFF_ASSIGN(Certificates certificates, ReadBlocks(file, PEM_read_bio_X509, X509_free));
  if (certificates.empty()) return Invalid(file, "holds no PEM certificate");
  return certificates;
}

absl::StatusOr<TlsIdentity> ParseIdentity(const TlsFile& certificate, const TlsFile& key) {
  TlsIdentity identity;
  SKIFF_ASSIGN(identity.chain, ParseCertificates(certificate));
  identity.key.reset(PEM_read_bio_PrivateKey(Reader(key).get(), nullptr, NoPassword, nullptr),
                     EVP_PKEY_free);
  if (identity.key == nullptr) {
    return Invalid(key, absl::StrContains(key.bytes, "ENCRYPTED")
                            ? "is encrypted, which is not supported"
                            : "holds no PEM private key");
  }
  if (X509_check_private_key(identity.chain.front().get(), identity.key.get()) != 1) {
    return Invalid(key, "does not match " + certificate.title);
  }
  // OpenSSL refuses a weak key or signature only when it is put to use.
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> trial(SSL_CTX_new(TLS_server_method()),
                                                           SSL_CTX_free);
  if (trial == nullptr || SSL_CTX_use_certificate(trial.get(), identity.chain.front().get()) != 1) {
    return Invalid(certificate, "cannot be used: " + TakeOpenSslError());
  }
  return identity;
}

absl::StatusOr<RevocationLists> ParseRevocationLists(const TlsFile& file) {
  if (X509_CRL* der = d2i_X509_CRL_bio(Reader(file).get(), nullptr)) {
    return RevocationLists{{der, X509_CRL_free}};
  }
  SKIFF_ASSIGN(RevocationLists lists, ReadBlocks(file, PEM_read_bio_X509_CRL, X509_CRL_free));
  if (lists.empty()) return Invalid(file, "holds no revocation list, in PEM or DER");
  return lists;
}

absl::StatusOr<CipherSuites> ParseCipherSuites(const std::vector<std::string>& iana_names) {
  CipherSuites suites;
  for (std::string name : iana_names) {
    // Go's older spelling.
    if (name.ends_with("_WITH_CHACHA20_POLY1305")) name += "_SHA256";
    // Lists written for etcd often allow these. Going without them only makes the list stricter.
    if (name.ends_with("_WITH_3DES_EDE_CBC_SHA") || name.ends_with("_WITH_RC4_128_SHA")) continue;

    const std::string spelling = OPENSSL_cipher_name(name.c_str());
    if (spelling == "(NONE)") {
      return absl::InvalidArgumentError(absl::StrCat(
          "the TLS cipher suite \"", absl::CHexEscape(name),
          "\" is unknown; use IANA's names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"));
    }
    if (absl::StrContains(name, "_NULL_") || absl::StrContains(name, "_anon_")) {
      return absl::InvalidArgumentError("the TLS cipher suite " + name + " gives no protection");
    }
    std::string& list = absl::StrContains(name, "_WITH_") ? suites.tls12 : suites.tls13;
    absl::StrAppend(&list, list.empty() ? "" : ":", spelling);
  }
  if (iana_names.empty()) {
    suites.tls12 = "ECDHE+AESGCM:ECDHE+CHACHA20";
  } else if (suites.tls12.empty() && suites.tls13.empty()) {
    return absl::InvalidArgumentError(
        "the TLS cipher suites are all RC4 or 3DES, which are not supported");
  }
  if (suites.tls13.empty()) suites.tls13 = OSSL_default_ciphersuites();
  return suites;
}

std::string TakeOpenSslError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

}  // namespace skiff
