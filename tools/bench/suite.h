// The rows of the table, and the stores that they run on.
#pragma once

#include <string>
#include <vector>

#include "measure.h"
#include "report.h"

namespace skiff::bench {

// The names of the rows that match a shell pattern, in whatever case.
std::vector<std::string> RowsMatching(const std::string& pattern);

// Measures the rows that `settings` asks for, and loads only the stores that they need.
void RunSuite(const Settings& settings, Report& report);

}  // namespace skiff::bench
