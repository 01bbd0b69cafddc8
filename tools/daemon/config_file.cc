#include "daemon/config_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "daemon/yaml_documents.h"
#include "store/base/read_file.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using enum FlagValue::Kind;

constexpr size_t kMaxFileBytes = 1 << 20;

// A mapping whose keys stand for flags.
struct Section {
  std::string_view name;
  std::string_view flag_prefix;
};
constexpr Section kTopLevel;
constexpr std::string_view kClientSecurity = "client-transport-security";
constexpr std::array<Section, 4> kSections{{
    {kClientSecurity, ""},
    {"peer-transport-security", "peer-"},
    {"socket-options", "socket-"},
    {"discovery-config", "discovery-"},
}};

// Ignoring a misspelling of one of these could turn off a security check, or start an empty store.
constexpr std::array<std::string_view, 7> kVitalKeys = {
    kClientSecurity, "cert-file", "client-cert-auth", "client-crl-file",
    "data-dir",      "key-file",  "trusted-ca-file"};

// Names a likely cause of a syntax error that yaml-cpp's own message does not mention.
std::string Hint(const std::string& text) {
  if (absl::StrContains(text, "\n\t")) return "; indent with spaces, not tabs";
  if (absl::StrContains(text, "\xc2\xa0")) return "; the file has a non-breaking space";
  if (absl::StrContains(text, "\r") && !absl::StrContains(text, "\n"))
    return "; end lines with LF or CRLF";
  return "";
}

std::string FlagName(const Section& section, const std::string& key) {
  const std::string prefix(section.flag_prefix);
  const bool of_clients = section.name == kClientSecurity;
  if (key.starts_with("allowed-")) return (of_clients ? "client-cert-" : prefix + "cert-") + key;
  if (section.name == "discovery-config" && key.starts_with(prefix)) return key;
  if (of_clients && key == "crl-file") return "client-crl-file";
  // Only peers' certificates are ever checked against their addresses.
  if (of_clients && key == "skip-client-san-verification") return "peer-" + key;
  return prefix + key;
}

// Spells a scalar as it would be on the command line.
std::string AsArgument(const YAML::Node& scalar, FlagValue::Kind kind) {
  if (kind == kText || kind == kList) return scalar.Scalar();
  if (bool on = false; kind == kSwitch && YAML::convert<bool>::decode(scalar, on)) {
    return on ? "true" : "false";
  }
  std::string text(absl::StripAsciiWhitespace(scalar.Scalar()));
  double number = 0;
  if (kind == kSwitch || !absl::SimpleAtod(text, &number)) return text;
  // Templates write large integers as floats, such as 8.589934592e+09.
  constexpr double kLargestExact = 0x1p53;
  if (text.find_first_of(".eE") != std::string::npos && std::abs(number) <= kLargestExact &&
      number == std::trunc(number)) {
    text = std::to_string(static_cast<int64_t>(number));
  }
  return kind == kDuration ? text + "ns" : text;
}

class Reader {
 public:
  Reader(std::span<const Flag> flags, std::string path) : flags_(flags), path_(std::move(path)) {}

  absl::StatusOr<Settings> Read(const std::string& text) && {
    try {
      bool first = true;
      for (const YAML::Node& document : LoadYamlDocuments(text)) {
        if (document.IsNull()) continue;
        if (!std::exchange(first, false)) return Invalid(document.Mark(), "a second document");
        SKIFF_TRY(ReadSection(document, kTopLevel));
      }
    } catch (const YAML::DeepRecursion&) {
      return absl::InvalidArgumentError(path_ + " is nested too deeply");
    } catch (const YAML::Exception& error) {
      return Invalid(error.mark, error.msg + Hint(text));
    }
    return std::move(settings_);
  }

 private:
  std::string Location(const YAML::Mark& mark) const {
    return absl::StrCat(path_, ":", mark.line + 1);
  }

  absl::Status Invalid(const YAML::Mark& mark, const std::string& problem) const {
    return absl::InvalidArgumentError(absl::StrCat(Location(mark), ": ", problem));
  }

  absl::Status ReadSection(const YAML::Node& mapping, const Section& section) {
    if (mapping.IsNull()) return absl::OkStatus();
    // What "<<: *anchor" brings in comes first, so that the section's own keys win.
    if (mapping.IsMap() && mapping["<<"]) SKIFF_TRY(ReadEntries(mapping["<<"], section));
    return ReadEntries(mapping, section);
  }

  absl::Status ReadEntries(const YAML::Node& mapping, const Section& section) {
    if (!mapping.IsMap()) return Invalid(mapping.Mark(), "expected lines of the form key: value");
    for (const auto& entry : mapping) {
      const std::string key = absl::AsciiStrToLower(entry.first.Scalar());
      const auto inner = std::ranges::find(kSections, key, &Section::name);
      if (inner != kSections.end() && section.name.empty()) {
        SKIFF_TRY(ReadSection(entry.second, *inner));
      } else if (key != "<<") {
        SKIFF_TRY(ReadEntry(key, entry.first.Mark(), entry.second, section));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadEntry(const std::string& key, const YAML::Mark& mark, const YAML::Node& value,
                         const Section& section) {
    if (IsCommand(key)) return absl::OkStatus();
    const Flag* flag = FindFlag(flags_, FlagName(section, key));
    if (flag == nullptr) return Unknown(key, mark, section);

    std::vector<std::string> items;
    if (value.IsScalar()) {
      items.push_back(AsArgument(value, flag->value.kind));
    } else if (value.IsSequence() && (flag->value.kind == kList || flag->ignored())) {
      for (const YAML::Node& item : value) {
        if (!item.IsScalar()) return Invalid(mark, key + " takes a list of plain values");
        items.push_back(item.Scalar());
      }
    } else if (!value.IsNull() && !flag->ignored()) {
      return Invalid(mark, key + " takes a plain value");
    }
    std::string text = absl::StrJoin(items, ",");
    if (text.empty()) return absl::OkStatus();
    Setting setting{flag, std::move(text), absl::StrCat(key, " (", Location(mark), ")")};
    // Of a key that is both in a section and outside it, etcd reads only the first.
    const auto& [other_section, other] =
        seen_.try_emplace(flag, section.name, setting).first->second;
    if (other_section != section.name && other.text != setting.text && !flag->ignored()) {
      return Invalid(mark, key + " is also set, otherwise, by " + other.origin);
    }
    settings_.given.push_back(std::move(setting));
    return absl::OkStatus();
  }

  absl::Status Unknown(const std::string& key, const YAML::Mark& mark, const Section& section) {
    std::vector<Flag> candidates(flags_.begin(), flags_.end());
    for (const Section& known : kSections) candidates.push_back({known.name, {}});
    std::string nearest = NearestFlag(candidates, FlagName(section, key));
    if (nearest.starts_with(section.flag_prefix)) nearest.erase(0, section.flag_prefix.size());

    const std::string problem =
        absl::StrCat("unknown key ", key, nearest.empty() ? "" : "; did you mean " + nearest + "?");
    if (section.name == kClientSecurity ||
        (section.name.empty() && std::ranges::count(kVitalKeys, nearest) > 0)) {
      return Invalid(mark, problem);
    }
    settings_.warnings.push_back(absl::StrCat(Location(mark), ": ignoring the ", problem));
    return absl::OkStatus();
  }

  const std::span<const Flag> flags_;
  const std::string path_;
  Settings settings_;
  std::map<const Flag*, std::pair<std::string_view, Setting>> seen_;  // With its section.
};

}  // namespace

absl::StatusOr<Settings> ReadConfigFile(std::span<const Flag> flags, const std::string& path) {
  const absl::StatusOr<std::string> text = ReadSmallFile(path, kMaxFileBytes);
  if (text.ok()) return Reader(flags, path).Read(*text);
  return absl::InvalidArgumentError(
      absl::StrCat("cannot read the configuration file ", path, ": ", text.status().message()));
}

}  // namespace skiff
