#include "s3/bucket.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff::s3 {
namespace {

// A key may have 1,024 bytes, and this leaves ample room for an object's own name.
constexpr size_t kMaxPrefixBytes = 800;

// No error here repeats a value, since a secret may have been put in the wrong place.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

struct Variable {
  const char* name;
  std::string value;
};

// The first of these that is set and not empty.
Variable FirstOf(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return {name, value};
  }
  return {*names.begin(), ""};
}

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos;
  });
}

absl::Status CheckName(const std::string& name) {
  if (name.empty() || !IsMadeOf(name, "-._") || !absl::ascii_isalnum(name.front())) {
    return Invalid("expected s3://BUCKET/PREFIX, with a bucket's name in letters, digits, dots ",
                   "and dashes; keys go in AWS_* variables, and a host in AWS_ENDPOINT_URL");
  }
  // These list their keys in no order.
  if (name.ends_with("--x-s3")) return Invalid("an S3 directory bucket cannot hold an archive");
  return absl::OkStatus();
}

// A path is sent and signed as it is, so none may need escaping.
absl::StatusOr<std::string> ReadPrefix(const std::string& text) {
  if (text.size() > kMaxPrefixBytes) {
    return Invalid("an S3 prefix may have at most ", kMaxPrefixBytes, " bytes");
  }
  if (!IsMadeOf(text, "-._/")) {
    return Invalid("an S3 prefix may have only letters, digits, '-', '.', '_' and '/'");
  }
  std::string prefix = text.empty() || text.ends_with('/') ? text : text + "/";
  for (const char* step : {"//", "/./", "/../"}) {
    if (absl::StrContains("/" + prefix, step)) {
      return Invalid("an S3 prefix may not have \"", step, "\" in it");
    }
  }
  return prefix;
}

absl::StatusOr<std::string> ReadCredential(const char* name, bool is_required) {
  std::string value = FirstOf({name}).value;
  if (value.empty() && is_required) {
    return Invalid("S3 needs ", name, " to be set; profiles and instance roles are not read");
  }
  if (!std::ranges::all_of(value, absl::ascii_isgraph)) {
    return Invalid(name, " has a space, a line break or another stray character in it");
  }
  return value;
}

absl::StatusOr<Credentials> ReadCredentials() {
  Credentials credentials;
  SKIFF_ASSIGN(credentials.key_id, ReadCredential("AWS_ACCESS_KEY_ID", true));
  SKIFF_ASSIGN(credentials.secret, ReadCredential("AWS_SECRET_ACCESS_KEY", true));
  SKIFF_ASSIGN(credentials.session_token, ReadCredential("AWS_SESSION_TOKEN", false));
  return credentials;
}

absl::StatusOr<std::string> ReadRegion() {
  const auto [name, region] = FirstOf({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.size() > 64 || !IsMadeOf(region, "-_")) {
    return Invalid(name, " must be a region's name, such as eu-west-1");
  }
  return region.empty() ? "us-east-1" : region;
}

bool IsEndpoint(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  return (url.starts_with("http://") || url.starts_with("https://")) && IsMadeOf(url, "-._/:[]") &&
         curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
}

std::string AmazonUrl(const std::string& name, const std::string& region) {
  const std::string host =
      absl::StrCat("s3.", region, ".amazonaws.com", region.starts_with("cn-") ? ".cn" : "");
  // Amazon's certificate covers only a name that is one label of a host's.
  const bool is_label = IsMadeOf(name, "-") && name == absl::AsciiStrToLower(name);
  return is_label ? absl::StrCat("https://", name, ".", host)
                  : absl::StrCat("https://", host, "/", name);
}

absl::StatusOr<std::string> ReadUrl(const std::string& name, const std::string& region) {
  auto [variable, endpoint] = FirstOf({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (endpoint.empty()) return AmazonUrl(name, region);
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!IsEndpoint(endpoint)) {
    return Invalid(variable, " must be a URL such as https://HOST:PORT, with no user or query");
  }
  return absl::StrCat(endpoint, "/", name);
}

absl::StatusOr<std::string> ReadCaFile() {
  const auto [name, path] = FirstOf({"AWS_CA_BUNDLE"});
  if (path.empty() || access(path.c_str(), R_OK) == 0) return path;
  const std::string cause = std::generic_category().message(errno);
  return absl::FailedPreconditionError(absl::StrCat("cannot read ", name, " ", path, ": ", cause));
}

}  // namespace

absl::StatusOr<Bucket> Bucket::FromEnvironment(const std::string& path) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(path, absl::MaxSplits('/', 1));
  Bucket bucket{.name = parts.first};
  SKIFF_TRY(CheckName(bucket.name));
  SKIFF_ASSIGN(bucket.prefix, ReadPrefix(parts.second));
  SKIFF_ASSIGN(bucket.credentials, ReadCredentials());
  SKIFF_ASSIGN(bucket.region, ReadRegion());
  SKIFF_ASSIGN(bucket.url, ReadUrl(bucket.name, bucket.region));
  SKIFF_ASSIGN(bucket.ca_file, ReadCaFile());
  return bucket;
}

}  // namespace skiff::s3
