#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "api/rpc/method.h"

namespace skiff {

class MethodMetrics;
struct ServerOptions;

// What /metrics shows of one server and its node. docs/monitoring.md lists it.
class Metrics {
 public:
  static constexpr char kContentType[] = "text/plain; version=0.0.4; charset=utf-8";

  Metrics(const ServerContext& context, const ServerOptions& options);
  ~Metrics();

  // The same methods, each with the counters for its calls. Call it once, before
  // Render(). This object must outlive the calls.
  Methods Count(Methods methods);

  // In Prometheus' text format. Reads no data and takes no permit. Any thread may call.
  std::string Render() const;

 private:
  const ServerContext& context_;
  const bool latency_histograms_;
  const std::chrono::milliseconds slow_request_;
  std::vector<std::unique_ptr<MethodMetrics>> methods_;
};

}  // namespace skiff
