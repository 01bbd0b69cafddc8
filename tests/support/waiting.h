#pragma once

#include <chrono>
#include <future>
#include <stop_token>

namespace skiff {

// How long to wait for what must happen.
inline constexpr std::chrono::seconds kTimeout{30};

inline bool Stops(const std::stop_token& token) {
  std::promise<void> stopped;
  const std::stop_callback on_stop(token, [&] { stopped.set_value(); });
  return stopped.get_future().wait_for(kTimeout) == std::future_status::ready;
}

}  // namespace skiff
