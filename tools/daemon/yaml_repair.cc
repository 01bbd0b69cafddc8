#include "daemon/yaml_repair.h"

#include <absl/strings/match.h>

namespace skiff {
namespace {

// A byte that libyaml refuses is parsed as a private character, from U+10FE00, and then put back.
std::string StandIn(unsigned char byte) {
  return {'\xf4', '\x8f', static_cast<char>(0xb8 | byte >> 6),
          static_cast<char>(0x80 | (byte & 0x3f))};
}

bool ContinuesCharacter(char byte) { return (byte & 0xc0) == 0x80; }

// Returns the position of a mark, which counts characters from after any byte-order mark.
size_t OffsetOf(const yaml_mark_t& mark, const std::string& text) {
  size_t offset = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
  for (size_t left = mark.index; left > 0 && offset < text.size(); --left) {
    for (++offset; ContinuesCharacter(text[offset]);) ++offset;
  }
  return offset;
}

bool IsIndentation(const std::string& text, size_t at) {
  const size_t before = text.find_last_not_of(" \t", at);
  const size_t after = text.find_first_not_of(" \t", at);
  return (before == std::string::npos || absl::StrContains("\r\n", text[before])) &&
         after != std::string::npos && !absl::StrContains("#\r\n", text[after]);
}

}  // namespace

bool RepairYaml(const yaml_parser_t& parser, std::string& text) {
  if (parser.encoding != YAML_UTF8_ENCODING || parser.problem == nullptr) return false;
  const std::string_view problem = parser.problem;
  size_t at = parser.error == YAML_READER_ERROR ? parser.problem_offset
                                                : OffsetOf(parser.problem_mark, text);
  if (problem == "invalid trailing UTF-8 octet") {
    for (--at; ContinuesCharacter(text[at]);) --at;
  }
  if (at >= text.size() || text[at] == '\0') return false;

  const char here = text[at];
  const char next = text[at + 1];
  const bool ends_line = next == '\0' || next == '\r' || next == '\n';
  if (((here == '\f' || here == '\x1a') && ends_line) ||
      (problem == "found unknown escape character" && next == '\'')) {
    text.erase(at, 1);  // A page break, DOS's end of file, or a needless backslash.
  } else if (parser.error == YAML_READER_ERROR ||
             (problem == "did not find expected node content" && here == ':' && next == ':')) {
    text.replace(at, 1, StandIn(here));  // Latin-1, a control character, or a list such as [::1].
  } else if (here == '\t' && !IsIndentation(text, at)) {
    text[at] = ' ';
  } else if (problem == "found unexpected ':'" && here == ':' && (next == ',' || next == '}')) {
    text.insert(at + 1, " ");
  } else if (problem == "did not find expected alphabetic or numeric character" &&
             (here == '.' || here == '/')) {
    text.replace(at, 1, here == '.' ? "_dot_" : "_slash_");  // In the name of an anchor.
  } else {
    return false;
  }
  return true;
}

std::string WithoutStandIns(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const bool is_stand_in =
        text.size() >= 4 && text.starts_with("\xf4\x8f") && (text[2] & 0xfc) == 0xb8;
    bytes += is_stand_in ? static_cast<char>((text[2] & 3) << 6 | (text[3] & 0x3f)) : text[0];
    text.remove_prefix(is_stand_in ? 4 : 1);
  }
  return bytes;
}

}  // namespace skiff
