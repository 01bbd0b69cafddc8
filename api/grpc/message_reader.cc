#include "api/grpc/message_reader.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <utility>

#include "api/rpc/method.h"

namespace skiff {
namespace {

absl::StatusOr<std::string> Inflate(std::string_view compressed, int64_t max_bytes) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(compressed.data()),
                  .avail_in = static_cast<uInt>(compressed.size())};
  constexpr int kGzipOrZlib = 32;
  int result = inflateInit2(&stream, MAX_WBITS + kGzipOrZlib);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };

  std::string message;
  int64_t size = 0;
  while (result == Z_OK && size <= max_bytes) {
    if (size == std::ssize(message)) message.resize(std::min(2 * size + 4096, max_bytes + 1));
    stream.next_out = reinterpret_cast<Bytef*>(message.data() + size);
    stream.avail_out = static_cast<uInt>(message.size() - size);
    result = inflate(&stream, Z_NO_FLUSH);
    size = std::ssize(message) - stream.avail_out;
    // gzip lets several members follow each other.
    if (result == Z_STREAM_END && stream.avail_in > 0) result = inflateReset(&stream);
  }
  if (size > max_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("grpc: received message after decompression larger than max ", max_bytes));
  }
  if (result != Z_STREAM_END) {
    return absl::InternalError(
        absl::StrCat("grpc: failed to decompress the message: ",
                     stream.msg != nullptr ? stream.msg : "it is cut short"));
  }
  message.resize(size);
  return message;
}

}  // namespace

std::string MessageReader::Prefix(int64_t message_bytes) {
  const auto byte = [message_bytes](int shift) {
    return static_cast<char>(message_bytes >> shift);
  };
  return {0, byte(24), byte(16), byte(8), byte(0)};
}

void MessageReader::Append(std::string_view bytes) {
  if (taken_ > 0) DropTaken();
  buffer_ += bytes;
}

void MessageReader::Clear() {
  std::string().swap(buffer_);
  taken_ = 0;
}

std::string MessageReader::DropTaken() {
  std::string old(unread());
  old.swap(buffer_);
  old.resize(std::exchange(taken_, 0));
  return old;
}

int64_t MessageReader::next_length() const {
  int64_t length = 0;
  for (const char byte : unread().substr(1, 4)) length = length << 8 | static_cast<uint8_t>(byte);
  return length;
}

absl::StatusOr<int64_t> MessageReader::MissingBytes() const {
  if (buffered_bytes() < kPrefixBytes) return kPrefixBytes - buffered_bytes();
  if (next_length() > max_message_bytes_) return MessageTooLarge(next_length(), max_message_bytes_);
  const int format = static_cast<uint8_t>(unread()[0]);
  if (format > 1) {
    return absl::InternalError(absl::StrCat("grpc: received unexpected payload format ", format));
  }
  if (format == 1 && !may_be_compressed_) {
    return absl::InternalError("grpc: compressed flag set with identity or empty encoding");
  }
  return std::max<int64_t>(kPrefixBytes + next_length() - buffered_bytes(), 0);
}

absl::StatusOr<std::string> MessageReader::Take() {
  const bool is_compressed = next_is_compressed();
  const size_t start = taken_ + kPrefixBytes;
  taken_ = start + next_length();
  std::string message;
  if (taken_ < unread().size()) {
    message = buffer_.substr(start, taken_ - start);
  } else {
    message = DropTaken();
    message.erase(0, start);
  }
  if (is_compressed) return Inflate(message, max_message_bytes_);
  return message;
}

}  // namespace skiff
