#pragma once

#include <zlib.h>

#include <string>

#include "api/grpc/message_reader.h"
#include "store/base/check.h"

namespace skiff {

inline std::string Gzip(std::string bytes) {
  constexpr int kGzip = 16;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzip, 8, Z_DEFAULT_STRATEGY);
  std::string compressed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = static_cast<uInt>(compressed.size());
  SKIFF_CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  return compressed;
}

// A message as gRPC sends it. A `format` of 1 says that it is compressed.
inline std::string Framed(const std::string& message, char format = 0) {
  return format + MessageReader::Prefix(std::ssize(message)).substr(1) + message;
}

}  // namespace skiff
