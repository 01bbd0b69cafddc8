#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace skiff {

// Cuts gRPC's messages out of a stream of bytes. Each has a prefix of five bytes: one that says
// whether it is compressed, and four for its length. Errors have the codes and words of etcd.
class MessageReader {
 public:
  static constexpr int64_t kPrefixBytes = 5;

  // `may_be_compressed` says that the call has named gzip or deflate as its encoding.
  MessageReader(int64_t max_message_bytes, bool may_be_compressed)
      : max_message_bytes_(max_message_bytes), may_be_compressed_(may_be_compressed) {}

  // The prefix for an uncompressed message.
  static std::string Prefix(int64_t message_bytes);

  void Append(std::string_view bytes);
  void Clear();
  int64_t buffered_bytes() const { return std::ssize(unread()); }

  // How many more bytes must come before Take(), as far as is known. A message that is too large is
  // refused here, as soon as its prefix has come.
  absl::StatusOr<int64_t> MissingBytes() const;

  // These two are for when no bytes are missing.
  bool next_is_compressed() const { return unread()[0] != 0; }
  // Inflates no more than the largest message allowed.
  absl::StatusOr<std::string> Take();

 private:
  std::string_view unread() const { return std::string_view(buffer_).substr(taken_); }
  int64_t next_length() const;
  // Moves the unread bytes to a buffer of their own size, so that a few of them cannot keep a large
  // one alive. Returns the bytes that came before them.
  std::string DropTaken();

  const int64_t max_message_bytes_;
  const bool may_be_compressed_;
  std::string buffer_;
  size_t taken_ = 0;
};

}  // namespace skiff
