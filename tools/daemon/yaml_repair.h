// Release 0.1.0 reads some files that libyaml refuses, and they must go on working.
#pragma once

#include <yaml.h>

#include <string>
#include <string_view>

namespace skiff {

// Rewrites the place where `parser` failed, if its meaning is clear, and says whether it did. Lines
// keep their numbers. A byte that libyaml cannot take is replaced by a stand-in.
bool RepairYaml(const yaml_parser_t& parser, std::string& text);

// Puts back the bytes for which a parsed value has stand-ins.
std::string WithoutStandIns(std::string_view text);

}  // namespace skiff
