#pragma once

#include <skiff/node_options.h>

#include <atomic>
#include <chrono>
#include <string_view>

namespace skiff {

inline void Log(const NodeOptions& options, LogLevel level, std::string_view message) {
  if (options.log) options.log(level, message);
}

// Allows one log line a second, for lines that clients can cause at will. Any thread may call.
class LogLimiter {
 public:
  bool MayLog() {
    const auto now = std::chrono::steady_clock::now();
    auto quiet_until = quiet_until_.load();
    return now >= quiet_until &&
           quiet_until_.compare_exchange_strong(quiet_until, now + std::chrono::seconds(1));
  }

 private:
  std::atomic<std::chrono::steady_clock::time_point> quiet_until_{};
};

}  // namespace skiff
