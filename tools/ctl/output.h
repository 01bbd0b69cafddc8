#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skiff::ctl {

// `text` with its control characters escaped, so that it cannot steer a terminal.
std::string Printable(std::string_view text);

// Prints rows of equal length in aligned columns on standard output.
void PrintTable(std::vector<std::vector<std::string>> rows);

}  // namespace skiff::ctl
