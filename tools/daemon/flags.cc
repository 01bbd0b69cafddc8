#include "daemon/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>
#include <utility>

namespace skiff {
namespace {

struct Unit {
  std::string_view suffix;
  int64_t bytes;
};
constexpr std::array<Unit, 4> kUnits{
    {{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}};

template <typename... Args>
absl::Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

std::optional<int64_t> ParseInteger(std::string_view text, int64_t least, int64_t most) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  if (number < least || number > most) return std::nullopt;
  return number;
}

std::string FormatBytes(int64_t bytes) {
  const Unit& unit = *std::ranges::find_if(kUnits, [&](Unit u) { return bytes % u.bytes == 0; });
  return fmt::format("{}{}", bytes / unit.bytes, unit.suffix);
}

std::string FormatDuration(std::chrono::milliseconds duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

}  // namespace

FlagValue SwitchValue(bool& target) {
  return {"", target ? "true" : "", [&target](std::string_view text) {
            if (absl::SimpleAtob(std::string(text), &target)) return absl::OkStatus();
            return Invalid("expected true or false");
          }};
}

FlagValue TextValue(std::string& target, std::string_view placeholder) {
  return {placeholder, target, [&target](std::string_view text) {
            // Most likely an unset shell variable, and the default would be the wrong guess.
            if (text.empty()) return Invalid("expected it not to be empty");
            target = text;
            return absl::OkStatus();
          }};
}

FlagValue ListValue(std::vector<std::string>& target, std::string_view placeholder) {
  return {placeholder, absl::StrJoin(target, ","), [&target](std::string_view text) {
            std::vector<std::string> items = absl::StrSplit(std::string(text), ',');
            for (std::string& item : items) {
              absl::StripAsciiWhitespace(&item);
              if (item.empty()) return Invalid("expected a comma-separated list without gaps");
            }
            target = std::move(items);
            return absl::OkStatus();
          }};
}

FlagValue CountValue(int& target, int least, int most) {
  return {"N", std::to_string(target), [&target, least, most](std::string_view text) {
            const std::optional<int64_t> count = ParseInteger(text, least, most);
            if (!count) return Invalid("expected a whole number from {} to {}", least, most);
            target = static_cast<int>(*count);
            return absl::OkStatus();
          }};
}

FlagValue BytesValue(int64_t& target) {
  return {"SIZE", FormatBytes(target), [&target](std::string_view text) {
            const Unit& unit =
                *std::ranges::find_if(kUnits, [&](Unit u) { return text.ends_with(u.suffix); });
            text.remove_suffix(unit.suffix.size());
            const std::optional<int64_t> count =
                ParseInteger(text, 1, std::numeric_limits<int64_t>::max() / unit.bytes);
            if (!count) return Invalid("expected a positive number of bytes, KiB, MiB or GiB");
            target = *count * unit.bytes;
            return absl::OkStatus();
          }};
}

FlagValue DurationValue(std::chrono::milliseconds& target, std::chrono::milliseconds most) {
  return {"DURATION", FormatDuration(target), [&target, most](std::string_view text) {
            absl::Duration duration;
            if (!absl::ParseDuration(std::string(text), &duration) ||
                duration < absl::ZeroDuration() || duration > absl::FromChrono(most)) {
              return Invalid("expected a duration such as 250ms or 5s, from 0 to {}",
                             FormatDuration(most));
            }
            target = absl::ToChronoMilliseconds(absl::Ceil(duration, absl::Milliseconds(1)));
            return absl::OkStatus();
          }};
}

absl::Status ParseFlags(std::span<const Flag> flags, std::span<const std::string_view> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view argument = arguments[i];
    if (argument == "--" && i + 1 == arguments.size()) break;
    if (!argument.starts_with('-') || argument == "-" || argument == "--") {
      return Invalid("unexpected argument \"{}\": only flags are taken", argument);
    }
    argument.remove_prefix(argument.starts_with("--") ? 2 : 1);

    const size_t equals = argument.find('=');
    const std::string_view name = argument.substr(0, equals);
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end()) return Invalid("unknown flag --{}; --help lists the flags", name);

    std::string_view text = "true";
    if (equals != std::string_view::npos) {
      text = argument.substr(equals + 1);
    } else if (!flag->value.placeholder.empty()) {
      if (++i == arguments.size()) return Invalid("--{} needs a value", name);
      text = arguments[i];
    }
    if (const absl::Status status = flag->value.set(text); !status.ok()) {
      return Invalid("invalid value \"{}\" for --{}: {}", text, name,
                     std::string(status.message()));
    }
  }
  return absl::OkStatus();
}

std::string DescribeFlags(std::span<const Flag> flags) {
  std::string text;
  for (const auto& [name, value, help] : flags) {
    if (help.empty()) continue;
    text += fmt::format("  --{}", name);
    if (!value.placeholder.empty()) text += fmt::format(" {}", value.placeholder);
    if (!value.initial.empty()) text += fmt::format("  (default {})", value.initial);
    text += fmt::format("\n      {}\n", help);
  }
  return text;
}

}  // namespace skiff
