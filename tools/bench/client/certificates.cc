#include "client/certificates.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "measure.h"

namespace skiff::bench {
namespace {

struct Identity {
  std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::unique_ptr<X509, void (*)(X509*)> certificate{X509_new(), X509_free};
};

void AddExtension(X509* certificate, int id, const char* value) {
  X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, nullptr, id, value);
  Require(extension != nullptr && X509_add_ext(certificate, extension, -1) == 1,
          "a certificate takes its extension");
  X509_EXTENSION_free(extension);
}

// With no `issuer`, it is an authority that signs itself.
Identity Issue(const char* name, int serial, const Identity* issuer) {
  constexpr int kDaySeconds = 24 * 3600;
  Identity identity;
  X509* const certificate = identity.certificate.get();
  Require(identity.key != nullptr && certificate != nullptr, "a key can be made");
  const Identity& signer = issuer != nullptr ? *issuer : identity;
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kDaySeconds);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 365 * kDaySeconds);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, identity.key.get());
  if (issuer == nullptr) {
    AddExtension(certificate, NID_basic_constraints, "critical,CA:TRUE");
  } else {
    AddExtension(certificate, NID_subject_alt_name, "IP:127.0.0.1");
  }
  Require(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0, "a certificate is signed");
  return identity;
}

// Writes the certificate to `stem`.crt, and the key to `stem`.key.
void Save(const Identity& identity, const std::string& stem) {
  using File = std::unique_ptr<BIO, int (*)(BIO*)>;
  const File certificate(BIO_new_file((stem + ".crt").c_str(), "w"), BIO_free);
  const File key(BIO_new_file((stem + ".key").c_str(), "w"), BIO_free);
  Require(certificate != nullptr && key != nullptr &&
              PEM_write_bio_X509(certificate.get(), identity.certificate.get()) == 1 &&
              PEM_write_bio_PrivateKey(key.get(), identity.key.get(), nullptr, nullptr, 0, nullptr,
                                       nullptr) == 1,
          stem + ".crt and its key can be written");
}

}  // namespace

Certificates::Certificates(const std::filesystem::path& directory)
    : client_(SSL_CTX_new(TLS_client_method()), SSL_CTX_free) {
  const Identity authority = Issue("authority", 1, nullptr);
  const std::string authority_stem = directory / "authority";
  const std::string server_stem = directory / "server";
  Save(authority, authority_stem);
  Save(Issue("server", 2, &authority), server_stem);
  server_flags_ = {"--cert-file=" + server_stem + ".crt", "--key-file=" + server_stem + ".key",
                   "--trusted-ca-file=" + authority_stem + ".crt", "--client-cert-auth"};

  const Identity user = Issue("client", 3, &authority);
  constexpr unsigned char kHttp2[] = {2, 'h', '2'};
  // Both servers get the one cipher that Go's client prefers.
  Require(client() != nullptr && SSL_CTX_set_min_proto_version(client(), TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_ciphersuites(client(), "TLS_AES_128_GCM_SHA256") == 1 &&
              SSL_CTX_set_alpn_protos(client(), kHttp2, sizeof kHttp2) == 0 &&
              SSL_CTX_use_certificate(client(), user.certificate.get()) == 1 &&
              SSL_CTX_use_PrivateKey(client(), user.key.get()) == 1 &&
              SSL_CTX_load_verify_file(client(), (authority_stem + ".crt").c_str()) == 1,
          "TLS can be set up");
  SSL_CTX_set_verify(client(), SSL_VERIFY_PEER, nullptr);
}

}  // namespace skiff::bench
