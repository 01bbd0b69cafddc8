#pragma once

#include <absl/status/statusor.h>
#include <fcntl.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "store/base/unique_fd.h"

namespace skiff {

// Reads a small file, such as a key or a certificate, to its end. It may be a pipe. Fails with
// kOutOfRange past `max_bytes`, and otherwise with kInvalidArgument and the system's message.
inline absl::StatusOr<std::string> ReadSmallFile(const std::string& path, size_t max_bytes) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  while (file.is_open()) {
    char buffer[16 << 10];
    const ssize_t size = read(file.fd(), buffer, sizeof buffer);
    if (size == 0) return bytes;
    if (size < 0 && errno != EINTR) break;
    if (size > 0) bytes.append(buffer, size);
    if (bytes.size() > max_bytes) {
      return absl::OutOfRangeError("it is larger than " + std::to_string(max_bytes >> 20) + " MiB");
    }
  }
  return absl::InvalidArgumentError(std::generic_category().message(errno));
}

}  // namespace skiff
