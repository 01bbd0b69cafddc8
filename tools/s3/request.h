#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "s3/bucket.h"

namespace skiff::s3 {

struct Request {
  std::string_view method;
  std::string key{};  // With the bucket's prefix. Empty for the bucket itself.
  std::map<std::string, std::string> query{};
  std::string_view body{};            // Of a PUT, which never replaces an object.
  int64_t max_reply_bytes = 1 << 20;  // Ample for an error.
};

std::string UrlOf(const Request& request, const Bucket& bucket);

// They include the signature, which S3 accepts for a quarter of an hour.
std::vector<std::string> HeadersOf(const Request& request, const Bucket& bucket);

}  // namespace skiff::s3
