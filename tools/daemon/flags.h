#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// The variable behind a flag. It is set from text, wherever that text came from.
struct FlagValue {
  std::string_view placeholder;  // Stands for the value in the help. Empty for a switch.
  std::string initial;           // The default, as the help shows it. May be empty.
  // On failure, the message says what was expected, and the variable is unchanged.
  std::function<absl::Status(std::string_view text)> set;
};

// Each keeps a reference to `target`, and takes its present value as the default.
FlagValue SwitchValue(bool& target);
FlagValue TextValue(std::string& target, std::string_view placeholder);
FlagValue ListValue(std::vector<std::string>& target, std::string_view placeholder);
FlagValue CountValue(int& target, int least, int most);
FlagValue BytesValue(int64_t& target);
FlagValue DurationValue(std::chrono::milliseconds& target, std::chrono::milliseconds most);

struct Flag {
  std::string_view name;  // Without dashes.
  FlagValue value;
  std::string_view help;  // Empty to leave the flag out of the help.
};

// Reads a command line as Go programs do: one dash or two, the value after "=" or in the next
// argument, and the last of a repeated flag wins. A switch takes a value only after "=".
absl::Status ParseFlags(std::span<const Flag> flags, std::span<const std::string_view> arguments);

std::string DescribeFlags(std::span<const Flag> flags);

}  // namespace skiff
