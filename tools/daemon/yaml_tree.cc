#include "daemon/yaml_tree.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <yaml.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "daemon/yaml_repair.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using enum YamlNode::Kind;

constexpr size_t kMaxDepth = 32;
// Aliases of aliases could otherwise turn a small file into a huge tree.
constexpr size_t kMaxCopiedBytes = 1 << 20;

// Each repair has the file parsed again.
constexpr size_t kMaxReparsedBytes = 16 << 20;

std::string Text(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

size_t Bytes(const YamlNode& node) {
  size_t bytes = sizeof node + node.text.size();
  for (const YamlNode& child : node.children) bytes += Bytes(child);
  return bytes;
}

// Names a likely cause of a syntax error that libyaml's own message does not mention.
std::string Hint(const std::string& text) {
  if (absl::StrContains(text, "\n\t")) return "; indent with spaces, not tabs";
  if (absl::StrContains(text, "\xc2\xa0")) return "; the file has a non-breaking space";
  return "";
}

// libyaml's own loader has no limit on depth, and refuses an anchor's name that is used again.
class TreeBuilder {
 public:
  // Its errors do not say where they are.
  absl::Status Add(const yaml_event_t& event) {
    const int line = static_cast<int>(event.start_mark.line) + 1;
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return AddScalar(event, line);
      case YAML_ALIAS_EVENT:
        return AddAlias(Text(event.data.alias.anchor));
      case YAML_SEQUENCE_START_EVENT:
        return Open({kList, line}, Text(event.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return Open({kMapping, line}, Text(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT: {
        auto [node, anchor] = std::move(open_.back());
        open_.pop_back();
        return Attach(std::move(node), anchor);
      }
      default:
        return absl::OkStatus();
    }
  }

  std::vector<YamlNode> TakeDocuments() { return std::move(documents_); }

 private:
  absl::Status AddScalar(const yaml_event_t& event, int line) {
    const auto& scalar = event.data.scalar;
    const std::string tag = Text(scalar.tag);
    const std::string text =
        WithoutStandIns({reinterpret_cast<const char*>(scalar.value), scalar.length});
    const bool is_quoted = scalar.style != YAML_PLAIN_SCALAR_STYLE || tag == YAML_STR_TAG;
    YamlNode node{kScalar, line, text};
    if (tag == "tag:yaml.org,2002:binary" && !absl::Base64Unescape(text, &node.text)) {
      return absl::InvalidArgumentError("a !!binary value is not in base64");
    }
    if (absl::StrContains(node.text, '\0')) return absl::InvalidArgumentError("a value has a NUL");
    if (!is_quoted && std::set<std::string>{"", "~", "null", "Null", "NULL"}.contains(text)) {
      node = {kNull, line};
    }
    return Attach(std::move(node), Text(scalar.anchor));
  }

  absl::Status AddAlias(const std::string& name) {
    const auto anchor = anchors_.find(name);
    if (anchor == anchors_.end()) {
      return absl::InvalidArgumentError("the alias *" + name + " names no earlier value");
    }
    SKIFF_TRY(CountCopy(anchor->second));
    return Attach(anchor->second, "");
  }

  absl::Status Open(YamlNode node, std::string anchor) {
    if (open_.size() == kMaxDepth) return absl::InvalidArgumentError("nested too deeply");
    open_.emplace_back(std::move(node), std::move(anchor));
    return absl::OkStatus();
  }

  absl::Status Attach(YamlNode node, const std::string& anchor) {
    if (!anchor.empty()) {
      SKIFF_TRY(CountCopy(node));
      anchors_[anchor] = node;
    }
    (open_.empty() ? documents_ : open_.back().first.children).push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::Status CountCopy(const YamlNode& node) {
    copied_bytes_ += Bytes(node);
    if (copied_bytes_ <= kMaxCopiedBytes) return absl::OkStatus();
    return absl::InvalidArgumentError("the anchors and aliases stand for more than 1 MiB");
  }

  std::vector<YamlNode> documents_;
  std::vector<std::pair<YamlNode, std::string>> open_;  // Each with its anchor.
  std::map<std::string, YamlNode> anchors_;
  size_t copied_bytes_ = 0;
};

// If it fails, it says whether it has repaired `text` for another try.
absl::StatusOr<std::vector<YamlNode>> ParseOnce(std::string& text, const std::string& path,
                                                bool& is_repaired) {
  const auto invalid = [&](size_t lines_before, const auto&... problem) {
    return absl::InvalidArgumentError(absl::StrCat(path, ":", lines_before + 1, ": ", problem...));
  };
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return absl::ResourceExhaustedError("out of memory");
  const absl::Cleanup delete_parser = [&] { yaml_parser_delete(&parser); };
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                               text.size());
  // Without a byte-order mark, UTF-16 shows in the zero byte of its first character.
  if (text.size() >= 2 && (text[0] == '\0' || text[1] == '\0')) {
    yaml_parser_set_encoding(&parser,
                             text[0] == '\0' ? YAML_UTF16BE_ENCODING : YAML_UTF16LE_ENCODING);
  }

  TreeBuilder builder;
  for (yaml_event_t event; yaml_parser_parse(&parser, &event) != 0;) {
    const absl::Cleanup delete_event = [&] { yaml_event_delete(&event); };
    if (event.type == YAML_STREAM_END_EVENT) return builder.TakeDocuments();
    if (const absl::Status added = builder.Add(event); !added.ok()) {
      return invalid(event.start_mark.line, added.message());
    }
  }
  const std::string problem = parser.problem != nullptr ? parser.problem : "out of memory";
  absl::Status failure =
      parser.error == YAML_READER_ERROR
          ? invalid(std::ranges::count(text.substr(0, parser.problem_offset), '\n'), problem,
                    "; save the file as UTF-8")
          : invalid(parser.problem_mark.line, problem, Hint(text));
  is_repaired = RepairYaml(parser, text);
  return failure;
}

}  // namespace

absl::StatusOr<std::vector<YamlNode>> ParseYaml(const std::string& text, const std::string& path) {
  std::string repaired = text;
  for (size_t reparsed_bytes = 0;; reparsed_bytes += repaired.size()) {
    bool is_repaired = false;
    absl::StatusOr<std::vector<YamlNode>> documents = ParseOnce(repaired, path, is_repaired);
    if (!is_repaired || reparsed_bytes > kMaxReparsedBytes) return documents;
  }
}

}  // namespace skiff
