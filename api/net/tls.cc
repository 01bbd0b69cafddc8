#include "api/net/tls.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "raftless/util/log.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

// Picks the first of `served` that the client offers. Both lists are as ALPN spells them.
int SelectProtocol(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* served) {
  const std::string_view ours = static_cast<const char*>(served);
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                            static_cast<const unsigned char*>(served), ours.size(),
                                            offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

// As in etcd, any revocation list in the file is trusted, whoever signed it and however old it is.
int VerifyClient(X509_STORE_CTX* verifier, void* revoked) {
  if (X509_verify_cert(verifier) != 1) return 0;
  const STACK_OF(X509)* chain = X509_STORE_CTX_get0_chain(verifier);
  for (int depth = 0; depth < sk_X509_num(chain); ++depth) {
    X509* certificate = sk_X509_value(chain, depth);
    const bool is_root = depth > 0 && (X509_get_extension_flags(certificate) & EXFLAG_SS) != 0;
    const auto lists_it = [&](const std::shared_ptr<X509_CRL>& list) {
      return X509_CRL_get0_by_serial(list.get(), nullptr, X509_get0_serialNumber(certificate)) == 1;
    };
    if (!is_root && std::ranges::any_of(*static_cast<RevocationLists*>(revoked), lists_it)) {
      X509_STORE_CTX_set_error(verifier, X509_V_ERR_CERT_REVOKED);
      return 0;
    }
  }
  return 1;
}

bool UseSuites(SSL_CTX* context, const CipherSuites& suites) {
  if (SSL_CTX_set_ciphersuites(context, suites.tls13.c_str()) != 1) return false;
  if (suites.tls12.empty()) return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1;
  return SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1 &&
         SSL_CTX_set_cipher_list(context, suites.tls12.c_str()) == 1;
}

bool UseIdentity(SSL_CTX* context, const TlsIdentity& identity) {
  // Send the chain that is in the file, and nothing from the clients' authorities.
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  return SSL_CTX_use_certificate(context, identity.chain.front().get()) == 1 &&
         SSL_CTX_use_PrivateKey(context, identity.key.get()) == 1 &&
         std::all_of(identity.chain.begin() + 1, identity.chain.end(), [&](const auto& issuer) {
           return SSL_CTX_add1_chain_cert(context, issuer.get()) == 1;
         });
}

bool VerifyClients(SSL_CTX* context, const Certificates& authorities, RevocationLists& revoked) {
  if (authorities.empty()) return true;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_cert_verify_callback(context, VerifyClient, &revoked);
  X509_STORE* trusted = SSL_CTX_get_cert_store(context);
  // As in etcd, an authority need not be a root.
  X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN);
  return std::ranges::all_of(authorities, [&](const auto& authority) {
    return X509_STORE_add_cert(trusted, authority.get()) == 1 &&
           SSL_CTX_add_client_CA(context, authority.get()) == 1;
  });
}

// Null if OpenSSL refuses something. `revoked` must outlive the result.
std::shared_ptr<SSL_CTX> Build(const TlsSettings& settings, RevocationLists& revoked,
                               const char* protocols) {
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  if (context == nullptr) return nullptr;
  SSL_CTX_set_alpn_select_cb(context, SelectProtocol, const_cast<char*>(protocols));
  // A resumed session would skip the check of the client's certificate.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  const bool ok = UseSuites(context, settings.suites) && UseIdentity(context, settings.identity) &&
                  VerifyClients(context, settings.authorities, revoked);
  return ok ? owned : nullptr;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const TlsContext>> TlsContext::Create(const TlsSettings& settings) {
  auto context = std::make_shared<TlsContext>();
  context->revoked_ = settings.revoked;
  context->both_ = Build(settings, context->revoked_, "\x02h2\x08http/1.1");
  context->http2_only_ = Build(settings, context->revoked_, "\x02h2");
  if (!context->both_ || !context->http2_only_) {
    return absl::InvalidArgumentError("the TLS certificates and cipher suites cannot be used: " +
                                      TakeOpenSslError());
  }
  return context;
}

SSL* TlsContext::NewConnection(bool serves_http1) const {
  return SSL_new((serves_http1 ? both_ : http2_only_).get());
}

absl::Status TlsReloader::Load(const TlsOptions& options) {
  SKIFF_ASSIGN(settings_.suites, ParseCipherSuites(options.cipher_suites));
  groups_.push_back({{{"certificate", options.cert_file}, {"key", options.key_file}},
                     [](const Contents& files, TlsSettings& settings) -> absl::Status {
                       SKIFF_ASSIGN(settings.identity, ParseIdentity(files[0], files[1]));
                       return absl::OkStatus();
                     }});
  if (!options.trusted_ca_file.empty()) {
    groups_.push_back({{{"trusted CA", options.trusted_ca_file}},
                       [](const Contents& files, TlsSettings& settings) -> absl::Status {
                         SKIFF_ASSIGN(settings.authorities, ParseCertificates(files[0]));
                         return absl::OkStatus();
                       }});
  }
  if (!options.crl_file.empty()) {
    groups_.push_back({{{"revocation list", options.crl_file}},
                       [](const Contents& files, TlsSettings& settings) -> absl::Status {
                         SKIFF_ASSIGN(settings.revoked, ParseRevocationLists(files[0]));
                         return absl::OkStatus();
                       }});
  }
  for (FileGroup& group : groups_) {
    group.seen = group.Read();
    SKIFF_TRY(Apply(group));
  }
  return absl::OkStatus();
}

std::shared_ptr<const TlsContext> TlsReloader::Current() {
  for (FileGroup& group : groups_) {
    absl::StatusOr<Contents> contents = group.Read();
    if (contents == group.seen) continue;
    group.seen = std::move(contents);
    if (const absl::Status applied = Apply(group); applied.ok()) {
      Log(log_to_, LogLevel::kInfo, "reloaded " + group.seen->front().title);
    } else {
      Log(log_to_, LogLevel::kWarning,
          std::string(applied.message()) + "; keeping what was loaded before");
    }
  }
  return context_;
}

absl::StatusOr<TlsReloader::Contents> TlsReloader::FileGroup::Read() const {
  Contents contents;
  for (const auto& [role, path] : roles_and_paths) {
    SKIFF_ASSIGN(TlsFile file, TlsFile::Read(role, path));
    contents.push_back(std::move(file));
  }
  return contents;
}

absl::Status TlsReloader::Apply(const FileGroup& group) {
  SKIFF_TRY(group.seen.status());
  TlsSettings next = settings_;
  SKIFF_TRY(group.parse(*group.seen, next));
  SKIFF_ASSIGN(context_, TlsContext::Create(next));
  settings_ = std::move(next);
  return absl::OkStatus();
}

std::optional<std::string> CommonName(const SSL* connection) {
  const X509* certificate = SSL_get0_peer_certificate(connection);
  if (certificate == nullptr || SSL_get_verify_result(connection) != X509_V_OK) return std::nullopt;
  // Of several, etcd takes the last.
  const X509_NAME* subject = X509_get_subject_name(certificate);
  int last = -1;
  for (int at = -1; (at = X509_NAME_get_index_by_NID(subject, NID_commonName, at)) >= 0;) last = at;
  if (last < 0) return "";

  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, last)));
  std::string name;
  if (size > 0) name.assign(reinterpret_cast<const char*>(text), size);
  OPENSSL_free(text);
  return name;
}

std::optional<std::string> CertificateProblem(const SSL* connection) {
  const auto result = SSL_get_verify_result(connection);
  if (result == X509_V_OK) return std::nullopt;
  return X509_verify_cert_error_string(result);
}

}  // namespace skiff
