#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "daemon/flags.h"

namespace skiff {

// Reads a YAML file in etcd's layout. As in etcd, an unknown key is no error, except among the
// settings for clients' security.
absl::StatusOr<Settings> ReadConfigFile(std::span<const Flag> flags, const std::string& path);

}  // namespace skiff
