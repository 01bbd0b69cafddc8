#include "api/metrics/prometheus_text.h"

#include <charconv>
#include <iterator>

namespace skiff {
namespace {

std::string Seconds(std::chrono::nanoseconds duration) {
  char digits[32];
  const double seconds = std::chrono::duration<double>(duration).count();
  return {digits, std::to_chars(digits, std::end(digits), seconds, std::chars_format::fixed).ptr};
}

}  // namespace

void PrometheusText::Family(const char* name, const char* type, const char* help) {
  family_ = name;
  absl::StrAppend(&text_, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
}

void PrometheusText::Line(const char* suffix, const std::string& labels, const std::string& value) {
  absl::StrAppend(&text_, family_, suffix);
  if (!labels.empty()) absl::StrAppend(&text_, "{", labels, "}");
  absl::StrAppend(&text_, " ", value, "\n");
}

void PrometheusText::Sample(const std::string& labels, std::chrono::nanoseconds value) {
  Line("", labels, Seconds(value));
}

void PrometheusText::Sample(const std::string& labels, const Histogram::Counts& counts) {
  const std::string others = labels.empty() ? "" : labels + ",";
  int64_t total = 0;
  for (int bucket = 0; bucket <= Histogram::kBounds; ++bucket) {
    total += counts.buckets[bucket];
    const bool is_last = bucket == Histogram::kBounds;
    Line("_bucket", others + Label("le", is_last ? "+Inf" : Seconds(Histogram::Bound(bucket))),
         absl::StrCat(total));
  }
  Line("_sum", labels, Seconds(counts.sum));
  Line("_count", labels, absl::StrCat(total));
}

}  // namespace skiff
