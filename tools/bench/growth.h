#pragma once

#include "measure.h"

namespace skiff::bench {

// Prints how costs change as an embedded store grows and ages.
void ShowGrowth(const Settings& settings);

}  // namespace skiff::bench
