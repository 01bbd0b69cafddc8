#pragma once

#include <absl/status/statusor.h>
#include <skiff/kv.h>
#include <skiff/machine_id_guard.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace skiff {

// From the top, an id has a zero bit, the milliseconds since `epoch`, the machine id and a sequence
// number. The two widths add up to at most 24; the default 22 leave time for 69 years. Every
// generator of a namespace must have the same epoch and widths.
struct SnowflakeOptions {
  MachineIdOptions machine{};
  int sequence_bits = 12;
  Timestamp epoch{std::chrono::sys_days(std::chrono::year(2025) / 1 / 1)};
};

// Makes 64-bit ids that are unique in their namespace, without a request for each.
//
//   auto ids = skiff::Snowflake::Start(kv, "orders");
//   if (ids.ok()) order.id = (*ids)->Next().value();
//
// They stay unique through crashes, pauses and wrong clocks. Each is greater than the generator's
// last. Destroying the generator releases its machine id. Any thread may call. In a forked
// child, Next() fails, and the generator must not be destroyed.
class Snowflake {
 public:
  struct Parts {
    Timestamp time{};
    int32_t machine_id = 0;
    int32_t sequence = 0;
  };

  // Fails with Error::kMachineIdOverflow if no machine id is free. `kv` must outlive the generator.
  static absl::StatusOr<std::unique_ptr<Snowflake>> Start(Kv& kv, const std::string& name_space,
                                                          const SnowflakeOptions& options = {});
  virtual ~Snowflake() = default;

  // Waits while the clock is behind the watermark or the last id, or past the reservation. If the
  // timeout passes, kDeadlineExceeded says which it was, and the generator stays usable.
  // Error::kMachineIdLost is final: start another. kOutOfRange means that the time does not fit in
  // an id.
  virtual absl::StatusOr<int64_t> Next(std::chrono::nanoseconds timeout) = 0;
  absl::StatusOr<int64_t> Next() { return Next(std::chrono::nanoseconds::max()); }

  virtual int32_t machine_id() const = 0;
  virtual Parts Split(int64_t id) const = 0;
};

}  // namespace skiff
