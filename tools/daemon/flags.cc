#include "daemon/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace skiff {
namespace {

constexpr std::string_view kExperimental = "experimental-";
constexpr std::string_view kVariablePrefix = "ETCD_";

std::string InFlagStyle(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(std::string(name)), {{"_", "-"}});
}

std::string VariableFor(std::string_view name) {
  return std::string(kVariablePrefix) +
         absl::StrReplaceAll(absl::AsciiStrToUpper(std::string(name)), {{"-", "_"}});
}

}  // namespace

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

bool IsCommand(std::string_view name) { return name == "version" || name == "help" || name == "h"; }

const Flag* FindFlag(std::span<const Flag> flags, std::string_view name) {
  const auto flag = std::ranges::find_if(flags, [&](const Flag& candidate) {
    return candidate.name == name || (candidate.ignored() && name.starts_with(kExperimental) &&
                                      candidate.name == name.substr(kExperimental.size()));
  });
  return flag == flags.end() ? nullptr : &*flag;
}

std::string NearestFlag(std::span<const Flag> flags, std::string_view mistyped) {
  constexpr size_t kLongestCompared = 100;
  const std::string name = InFlagStyle(mistyped.substr(0, kLongestCompared));
  if (name.size() < 3) return "";

  std::string_view nearest;
  size_t least = std::max<size_t>(2, name.size() / 3) + 1;
  for (const Flag& flag : flags) {
    size_t distance = EditDistance(name, flag.name);
    // Leaving off the last word is one slip, however long the word.
    if (flag.name.starts_with(name + "-")) distance = std::min<size_t>(distance, 2);
    if (distance < least) {
      least = distance;
      nearest = flag.name;
    }
  }
  return std::string(nearest);
}

absl::StatusOr<Settings> ReadCommandLine(std::span<const Flag> flags,
                                         std::span<const std::string_view> arguments) {
  Settings settings;
  std::string hint = "only flags are taken";
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string argument(arguments[i]);
    if (argument == "--" && i + 1 == arguments.size()) break;
    if (!argument.starts_with('-') || argument == "-" || argument == "--") {
      return Invalid("unexpected argument \"", argument, "\": ", hint);
    }
    argument.erase(0, argument.starts_with("--") ? 2 : 1);

    const size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    Setting setting{FindFlag(flags, name), "true", "--" + name};
    if (setting.flag == nullptr) {
      const std::string nearest = NearestFlag(flags, name);
      return Invalid(
          "unknown flag --", name, "; ",
          nearest.empty() ? "--help lists the flags" : "did you mean --" + nearest + "?");
    }

    hint = "only flags are taken";
    if (equals != std::string::npos) {
      setting.text = argument.substr(equals + 1);
    } else if (setting.flag->value.kind == FlagValue::Kind::kSwitch) {
      hint = setting.origin + " takes a value only after \"=\"";
    } else if (++i < arguments.size()) {
      setting.text = arguments[i];
    } else {
      return Invalid(setting.origin, " needs a value");
    }
    settings.given.push_back(std::move(setting));
  }
  return settings;
}

Settings ReadEnvironment(std::span<const Flag> flags, std::span<const std::string_view> entries) {
  Settings settings;
  for (const std::string_view entry : entries) {
    const size_t equals = entry.find('=');
    if (!entry.starts_with(kVariablePrefix) || equals >= entry.size() - 1) continue;
    const std::string variable(entry.substr(0, equals));
    const std::string name = InFlagStyle(variable.substr(kVariablePrefix.size()));
    if (IsCommand(name)) continue;

    if (const Flag* flag = FindFlag(flags, name);
        flag != nullptr && VariableFor(name) == variable) {
      settings.given.push_back({flag, std::string(entry.substr(equals + 1)), variable});
      continue;
    }
    const std::string nearest = NearestFlag(flags, name);
    settings.warnings.push_back(
        {"ignoring an unknown variable",
         {{"variable", variable}, {"suggestion", nearest.empty() ? "" : VariableFor(nearest)}}});
  }
  return settings;
}

absl::Status Apply(const Setting& setting) {
  if (setting.flag->ignored()) return absl::OkStatus();
  const FlagValue& value = setting.flag->value;
  if (value.set_items && !setting.items.empty()) {
    value.set_items(setting.items);
    return absl::OkStatus();
  }
  absl::Status status = value.set(setting.text);
  if (status.ok()) return status;
  if (absl::IsUnimplemented(status)) {
    return Invalid(setting.origin, " is refused: ", status.message());
  }
  return Invalid("invalid value \"", setting.text, "\" for ", setting.origin, ": ",
                 status.message());
}

std::string DescribeFlags(std::span<const Flag> flags) {
  std::string text;
  for (const auto& [name, value, help] : flags) {
    if (help.empty()) continue;
    absl::StrAppend(&text, "  --", std::string(name));
    if (!value.placeholder.empty()) absl::StrAppend(&text, " ", value.placeholder);
    if (!value.initial.empty()) absl::StrAppend(&text, "  (default ", value.initial, ")");
    absl::StrAppend(&text, "\n      ", std::string(help), "\n");
  }
  return text;
}

}  // namespace skiff
