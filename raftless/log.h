#pragma once

#include <skiff/node_options.h>

#include <string_view>

namespace skiff {

inline void Log(const NodeOptions& options, LogLevel level, std::string_view message) {
  if (options.log) options.log(level, message);
}

}  // namespace skiff
