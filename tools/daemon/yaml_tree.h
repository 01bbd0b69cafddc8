#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

namespace skiff {

// A YAML value, with its aliases replaced by what they stand for.
struct YamlNode {
  enum class Kind { kNull, kScalar, kList, kMapping };

  Kind kind = Kind::kNull;
  int line = 0;
  std::string text{};                // Of a scalar.
  std::vector<YamlNode> children{};  // A list's items, or a mapping's keys and values in turn.
};

// Returns the documents in `text`. This uses libyaml, of which etcd's parser is a port, so what
// etcd can read is read alike. A few forms that libyaml refuses are accepted too. An error starts
// with `path` and the line.
absl::StatusOr<std::vector<YamlNode>> ParseYaml(const std::string& text, const std::string& path);

}  // namespace skiff
