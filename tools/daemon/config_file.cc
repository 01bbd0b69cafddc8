#include "daemon/config_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "daemon/yaml_tree.h"
#include "store/base/read_file.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using enum FlagValue::Kind;
using NodeKind = YamlNode::Kind;

constexpr size_t kMaxFileBytes = 1 << 20;

// A mapping whose keys stand for flags.
struct Section {
  std::string_view name;
  std::string_view flag_prefix;
};
constexpr Section kTopLevel;
constexpr std::string_view kClientSecurity = "client-transport-security";
constexpr std::array<Section, 5> kSections{{
    {kClientSecurity, ""},
    {"peer-transport-security", "peer-"},
    {"socket-options", "socket-"},
    {"discovery-config", "discovery-"},
    {"clienttlsinfo", "clienttlsinfo."},  // The only place where etcd's file can name a CRL.
}};

// Whether ignoring `key`, which is most like `nearest`, could turn off a security check or the
// backup, or start an empty store.
bool IsDangerousMisspelling(const std::string& key, const std::string& nearest) {
  constexpr auto kVital = std::to_array<std::string_view>(
      {kClientSecurity, "cert-file", "client-cert-auth", "client-crl-file", "data-dir", "key-file",
       "trusted-ca-file"});
  // Release 0.1.0 starts with keys such as backup-dir, so for these only a near miss counts.
  constexpr auto kVitalIfClose = std::to_array<std::string_view>(
      {"backup-to", "client-cert-allowed-cn", "client-cert-allowed-hostname", "restore-if-empty",
       "tls-min-version"});
  const auto letters = [](const std::string& name) {
    return absl::StrReplaceAll(name, {{"-", ""}, {"_", ""}});
  };
  if (std::ranges::count(kVital, nearest) > 0) return true;
  // In a short name, two letters may be a whole word, as in backup-db.
  return std::ranges::count(kVitalIfClose, nearest) > 0 &&
         EditDistance(letters(key), letters(nearest)) <= (nearest.size() < 10 ? 1U : 2U);
}

struct Entry {
  std::string key;  // In lower case, since etcd pays case no heed.
  int line;
  const YamlNode* value;
  bool is_merged;  // It came by way of "<<".
};

std::string FlagName(const Section& section, const std::string& key) {
  const std::string prefix(section.flag_prefix);
  const bool of_clients = section.name == kClientSecurity;
  if (key.starts_with("allowed-")) return (prefix.empty() ? "client-" : prefix) + "cert-" + key;
  if (section.name == "discovery-config" && key.starts_with(prefix)) return key;
  if ((of_clients && key == "crl-file") || prefix + key == "clienttlsinfo.crlfile")
    return "client-crl-file";
  // Only peers' certificates are ever checked against their addresses.
  if (of_clients && key == "skip-client-san-verification") return "peer-" + key;
  return prefix + key;
}

// Spells a scalar as it would be on the command line.
std::string AsArgument(const YamlNode& scalar, FlagValue::Kind kind) {
  if (kind == kText || kind == kList) return scalar.text;
  std::string text(absl::StripAsciiWhitespace(scalar.text));
  if (kind == kSwitch) {
    const std::string word = absl::AsciiStrToLower(text);
    return word == "on" ? "true" : word == "off" ? "false" : text;
  }
  constexpr double kLargestExact = 0x1p53;
  if (const std::optional<int64_t> integer = ParseInteger(text)) {
    text = std::to_string(*integer);
  } else if (double number = 0; absl::SimpleAtod(absl::StrReplaceAll(text, {{"_", ""}}), &number)) {
    // Templates write large integers as floats, such as 8.589934592e+09.
    if (std::abs(number) <= kLargestExact && number == std::trunc(number)) {
      text = std::to_string(static_cast<int64_t>(number));
    }
  } else {
    return text;
  }
  return kind == kDuration ? text + "ns" : text;
}

bool IsBlank(const YamlNode& value) { return value.children.empty() && value.text.empty(); }

class Reader {
 public:
  Reader(std::span<const Flag> flags, std::string path) : flags_(flags), path_(std::move(path)) {}

  absl::StatusOr<Settings> Read(const std::string& text) && {
    SKIFF_ASSIGN(const std::vector<YamlNode> documents, ParseYaml(text, path_));
    bool first = true;
    for (const YamlNode& document : documents) {
      if (document.kind == NodeKind::kNull) continue;
      if (!std::exchange(first, false)) return Invalid(document.line, "a second document");
      SKIFF_TRY(ReadSection(document, kTopLevel));
    }
    if (settings_.given.empty()) {
      settings_.warnings.push_back({"the configuration file sets nothing", {{"file", path_}}});
    }
    return std::move(settings_);
  }

 private:
  std::string Location(int line) const { return absl::StrCat(path_, ":", line); }

  absl::Status Invalid(int line, const std::string& problem) const {
    return absl::InvalidArgumentError(absl::StrCat(Location(line), ": ", problem));
  }

  // Lists a mapping's entries, the weakest first. As YAML defines "<<: *anchor", the mapping's own
  // keys win wherever they stand, and then the first of several anchors.
  absl::Status List(const YamlNode& mapping, bool is_merged, std::vector<Entry>& entries) const {
    if (mapping.kind == NodeKind::kNull) return absl::OkStatus();
    if (mapping.kind != NodeKind::kMapping) {
      return Invalid(mapping.line, "expected lines of the form key: value");
    }
    std::vector<const YamlNode*> merged;
    std::vector<Entry> own;
    for (size_t i = 0; i < mapping.children.size(); i += 2) {
      const YamlNode& key = mapping.children[i];
      const YamlNode& value = mapping.children[i + 1];
      if (key.text != "<<") {
        own.push_back({absl::AsciiStrToLower(key.text), key.line, &value, is_merged});
      } else if (value.kind != NodeKind::kList) {
        merged.push_back(&value);
      } else {
        for (const YamlNode& item : value.children) merged.push_back(&item);
      }
    }
    for (; !merged.empty(); merged.pop_back()) {
      SKIFF_TRY(List(*merged.back(), /*is_merged=*/true, entries));
    }
    entries.insert(entries.end(), own.begin(), own.end());
    return absl::OkStatus();
  }

  // Repeated sections are joined, and a key without a value replaces nothing. etcd would drop the
  // earlier entry, and with it perhaps a security check or the data directory.
  absl::Status ReadSection(const YamlNode& mapping, const Section& section) {
    std::vector<Entry> entries;
    SKIFF_TRY(List(mapping, /*is_merged=*/false, entries));
    std::map<std::string, const Entry*> winners;
    for (const Entry& entry : entries) {
      const Entry*& winner = winners[entry.key];
      if (winner == nullptr || !IsBlank(*entry.value)) winner = &entry;
    }

    for (const Entry& entry : entries) {
      const auto inner = std::ranges::find(kSections, entry.key, &Section::name);
      if (inner != kSections.end() && section.name.empty()) {
        SKIFF_TRY(ReadSection(*entry.value, *inner));
      } else if (winners[entry.key] == &entry) {
        SKIFF_TRY(ReadEntry(entry.key, entry.line, *entry.value, section));
      } else if (!entry.is_merged) {
        settings_.warnings.push_back({"ignoring a key that the file sets again",
                                      {{"key", entry.key}, {"at", Location(entry.line)}}});
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadEntry(const std::string& key, int line, const YamlNode& value,
                         const Section& section) {
    if (IsCommand(key)) return absl::OkStatus();
    const Flag* flag = FindFlag(flags_, FlagName(section, key));
    if (flag == nullptr) return Unknown(key, line, section);

    std::vector<std::string> items;
    if (value.kind == NodeKind::kScalar) {
      items.push_back(AsArgument(value, flag->value.kind));
    } else if (value.kind == NodeKind::kList && (flag->value.kind == kList || flag->ignored())) {
      for (const YamlNode& item : value.children) {
        if (!item.children.empty()) return Invalid(line, key + " takes a list of plain values");
        items.push_back(item.text);
      }
    } else if (value.kind != NodeKind::kNull && !flag->ignored()) {
      return Invalid(line, key + " takes a plain value");
    }
    std::string text = absl::StrJoin(items, ",");
    if (text.empty()) return absl::OkStatus();
    Setting setting{flag, std::move(text), absl::StrCat(key, " (", Location(line), ")")};
    if (value.kind == NodeKind::kList) setting.items = std::move(items);
    // Of a key that is both in a section and outside it, etcd reads only the first.
    const auto& [other_section, other] =
        seen_.try_emplace(flag, section.name, setting).first->second;
    if (other_section != section.name && other.text != setting.text && !flag->ignored()) {
      return Invalid(line, key + " is also set, otherwise, by " + other.origin);
    }
    settings_.given.push_back(std::move(setting));
    return absl::OkStatus();
  }

  absl::Status Unknown(const std::string& key, int line, const Section& section) {
    std::vector<Flag> candidates(flags_.begin(), flags_.end());
    for (const Section& known : kSections) candidates.push_back({known.name, {}});
    std::string nearest = NearestFlag(candidates, FlagName(section, key));
    if (nearest.starts_with(section.flag_prefix)) nearest.erase(0, section.flag_prefix.size());

    if (section.name == kClientSecurity ||
        (section.name.empty() && IsDangerousMisspelling(key, nearest))) {
      return Invalid(line, absl::StrCat("unknown key ", key,
                                        nearest.empty() ? "" : "; did you mean " + nearest + "?"));
    }
    settings_.warnings.push_back({"ignoring an unknown key",
                                  {{"key", key}, {"at", Location(line)}, {"suggestion", nearest}}});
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
