#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

namespace skiff {

// Like YAML::LoadAll, which never returns from a document that starts with a stray comma or the
// like. This throws YAML::ParserException for those too.
std::vector<YAML::Node> LoadYamlDocuments(const std::string& text);

}  // namespace skiff
