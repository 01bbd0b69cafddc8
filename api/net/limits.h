// What the transports have in common.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace skiff {

// How long a new connection has to get through TLS, and send the headers of its first request or
// open HTTP/2.
inline constexpr std::chrono::seconds kHandshakeTimeout{10};

// How long a stop waits for clients to take their last replies.
inline constexpr std::chrono::seconds kStopGrace{2};

// Half the cores, since the committer and RocksDB need the rest.
inline int ServingThreads() {
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cores / 2, 1, 8);
}

}  // namespace skiff
