#pragma once

#include <skiff/node_options.h>

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <string_view>

#include "api/method.h"
#include "store/counters.h"

namespace skiff {

// The calls of one method. Each call is bound to these counters from the start, so counting it
// takes no look-up and no lock.
class alignas(64) MethodMetrics {
 public:
  // gRPC's status codes, by number, as its Go library spells them.
  static constexpr std::array kCodeNames = {
      "OK",       "Canceled",       "Unknown",          "InvalidArgument",   "DeadlineExceeded",
      "NotFound", "AlreadyExists",  "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
      "Aborted",  "OutOfRange",     "Unimplemented",    "Internal",          "Unavailable",
      "DataLoss", "Unauthenticated"};

  struct Options {
    const NodeOptions& node;  // For its log.
    bool latency_histogram = false;
    std::chrono::milliseconds slow_request{};
  };

  // Changes `method` to count its calls here.
  MethodMetrics(Method& method, const Options& options);

  int64_t succeeded() const { return handled[0].value(); }

  const std::string service;  // As in etcdserverpb.KV.
  const std::string name;
  const char* const type;  // unary, server_stream or bidi_stream.

  Counter started;
  Counter received_bytes;
  Counter sent_bytes;
  std::array<Counter, kCodeNames.size()> handled;
  Histogram durations;
  Counter slow;
  // Refusals that their codes do not tell apart.
  Counter overloaded;
  Counter machine_id_overflows;
  Counter machine_ids_lost;

  int64_t received_messages() const { return is_stream_ ? received_.value() : started.value(); }
  int64_t sent_messages() const { return is_stream_ ? sent_.value() : succeeded(); }

 private:
  using Instant = std::chrono::steady_clock::time_point;
  class CountedStream;
  class CountedHandler;
  class KeyExcerpt;

  Reply StartUnary(std::string_view request, Reply reply);
  // Returns the name of the code that the client gets.
  const char* End(const absl::Status& status, std::chrono::nanoseconds took);
  bool MayLog(Instant now);

  const Options options_;
  const bool is_stream_;
  const bool starts_with_key_;
  Counter received_;
  Counter sent_;
  std::atomic<Instant> quiet_until_{};
};

}  // namespace skiff
