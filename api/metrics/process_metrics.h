#pragma once

#include "api/metrics/prometheus_text.h"

namespace skiff {

// Adds the process_* families that Prometheus' own libraries have, less any that /proc withholds.
void AddProcessMetrics(PrometheusText& text);

}  // namespace skiff
