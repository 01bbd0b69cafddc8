#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/flag_values.h"
#include "raftless/util/log.h"

namespace skiff {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

struct Flag {
  bool ignored() const { return !value.set; }

  std::string_view name;  // Without dashes.
  FlagValue value;
  std::string_view help{};  // Empty to leave the flag out of the help.
};

// A value that the operator has given to a flag.
struct Setting {
  const Flag* flag;
  std::string text;
  std::string origin;  // As errors name it: "--name", "ETCD_NAME", or a key and its line.
  std::vector<std::string> items{};  // If a file gave a list, what was joined to make `text`.
};

// A line for the log, which is not open while the settings are read.
struct Warning {
  const char* message;
  LogFields fields{};
};

// The settings from one source: the command line, the environment or a file.
struct Settings {
  std::vector<Setting> given;
  std::vector<Warning> warnings;
};

// Whether the flag counts only on the command line. Installers set ETCD_VERSION for their own use.
bool IsCommand(std::string_view name);

// Null if there is none. An ignored flag also answers to "experimental-" and its name.
const Flag* FindFlag(std::span<const Flag> flags, std::string_view name);

// How many characters must be added, removed or replaced to turn one text into the other.
size_t EditDistance(std::string_view a, std::string_view b);

// The name that `mistyped` was most likely meant to be. Empty if none is close.
std::string NearestFlag(std::span<const Flag> flags, std::string_view mistyped);

// Reads a command line as Go programs do: one dash or two, and the value after "=" or in the next
// argument. A switch takes a value only after "=".
absl::StatusOr<Settings> ReadCommandLine(std::span<const Flag> flags,
                                         std::span<const std::string_view> arguments);

// Reads the ETCD_* variables among NAME=VALUE entries. An empty one counts as unset.
Settings ReadEnvironment(std::span<const Flag> flags, std::span<const std::string_view> entries);

// Sets the flag's variable, unless the flag is ignored.
absl::Status Apply(const Setting& setting);

std::string DescribeFlags(std::span<const Flag> flags);

}  // namespace skiff
