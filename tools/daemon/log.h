#pragma once

#include <skiff/node_options.h>

#include <string_view>

namespace skiff {

// Writes one line to standard error, with control characters escaped. Any thread may call.
void Log(LogLevel level, std::string_view message);

}  // namespace skiff
