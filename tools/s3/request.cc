#include "s3/request.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

namespace skiff::s3 {
namespace {

std::string Escape(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      escaped += c;
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

// Empty if OpenSSL does not offer it, as with MD5 under FIPS.
std::string Digest(const EVP_MD* kind, std::string_view bytes) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned int size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest, &size, kind, nullptr) != 1) return "";
  return {digest, digest + size};
}

std::string Hash(std::string_view bytes) {
  return absl::BytesToHexString(Digest(EVP_sha256(), bytes));
}

std::string Hmac(const std::string& key, const std::string& text) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned int size = 0;
  HMAC(EVP_sha256(), key.data(), key.size(), reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), digest, &size);
  return {digest, digest + size};
}

std::string UrlWithoutQuery(const Request& request, const Bucket& bucket) {
  return absl::StrCat(bucket.url, "/", request.key);
}

// Sorted and escaped, as S3 checks it.
std::string QueryOf(const Request& request) {
  return absl::StrJoin(request.query, "&", [](std::string* out, const auto& parameter) {
    absl::StrAppend(out, parameter.first, "=", Escape(parameter.second));
  });
}

using Headers = std::map<std::string, std::string>;  // Names are in lower case.

// Signature Version 4. libcurl could do this, but its releases disagree: 8.14 signs an escaped plus
// as a space, and S3's tokens for the next page have those.
std::string Authorization(const Request& request, const Bucket& bucket, const std::string& path,
                          const Headers& headers) {
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    absl::StrAppend(&lines, name, ":", value, "\n");
    absl::StrAppend(&names, names.empty() ? "" : ";", name);
  }
  const std::string canonical = absl::StrJoin({std::string(request.method), path, QueryOf(request),
                                               lines, names, headers.at("x-amz-content-sha256")},
                                              "\n");

  const std::string& time = headers.at("x-amz-date");
  const std::string steps[] = {time.substr(0, time.find('T')), bucket.region, "s3", "aws4_request"};
  std::string key = "AWS4" + bucket.credentials.secret;
  for (const std::string& step : steps) key = Hmac(key, step);
  const std::string scope = absl::StrJoin(steps, "/");
  const std::string signature =
      Hmac(key, absl::StrCat("AWS4-HMAC-SHA256\n", time, "\n", scope, "\n", Hash(canonical)));
  return absl::StrCat("AWS4-HMAC-SHA256 Credential=", bucket.credentials.key_id, "/", scope,
                      ", SignedHeaders=", names, ", Signature=", absl::BytesToHexString(signature));
}

}  // namespace

std::string UrlOf(const Request& request, const Bucket& bucket) {
  return absl::StrCat(UrlWithoutQuery(request, bucket), request.query.empty() ? "" : "?",
                      QueryOf(request));
}

std::vector<std::string> HeadersOf(const Request& request, const Bucket& bucket) {
  const std::string url = UrlWithoutQuery(request, bucket);
  const size_t host_start = url.find("//") + 2;
  const size_t path_start = url.find('/', host_start);
  Headers headers = {
      {"host", url.substr(host_start, path_start - host_start)},
      {"x-amz-content-sha256", Hash(request.body)},
      {"x-amz-date", absl::FormatTime("%Y%m%dT%H%M%SZ", absl::Now(), absl::UTCTimeZone())}};
  if (const std::string& token = bucket.credentials.session_token; !token.empty()) {
    headers["x-amz-security-token"] = token;
  }
  if (request.method == "PUT") {
    headers["if-none-match"] = "*";
    headers["content-type"] = "application/octet-stream";
    // A bucket with Object Lock insists on this.
    if (const std::string md5 = Digest(EVP_md5(), request.body); !md5.empty()) {
      headers["content-md5"] = absl::Base64Escape(md5);
    }
  }

  std::vector<std::string> lines = {
      "authorization: " + Authorization(request, bucket, url.substr(path_start), headers)};
  for (const auto& [name, value] : headers) lines.push_back(absl::StrCat(name, ": ", value));
  return lines;
}

}  // namespace skiff::s3
