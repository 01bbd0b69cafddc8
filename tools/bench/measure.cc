#include "measure.h"

#include <atomic>
#include <random>
#include <stdexcept>

#include "process.h"

namespace skiff::bench {

Stopwatch::Stopwatch(pid_t process) : process_(process), cpu_at_start_(CpuSeconds(process)) {}

void Stopwatch::Merge(const Stopwatch& other) {
  latencies_.insert(latencies_.end(), other.latencies_.begin(), other.latencies_.end());
}

Figure Stopwatch::Rate(int64_t count) {
  Require(count > 0, "some work is done");
  Figure figure{.value = count / Seconds(elapsed()),
                .count = count,
                .cpu_seconds = CpuSeconds(process_) - cpu_at_start_};
  figure.p50_ms = PercentileMs(50);
  figure.p99_ms = PercentileMs(99);
  return figure;
}

double Stopwatch::PercentileMs(size_t percent) {
  if (latencies_.empty()) return 0;
  const auto place = latencies_.begin() + latencies_.size() * percent / 100;
  std::ranges::nth_element(latencies_, place);
  return Milliseconds(*place);
}

void Require(bool holds, std::string_view expectation) {
  if (!holds) throw std::runtime_error("expected that " + std::string(expectation));
}

std::string Key(std::string_view prefix, int64_t number) {
  std::string key(prefix);
  key += std::to_string(100'000'000 + number).substr(1);
  return key;
}

std::string_view Noise(size_t size) {
  static const std::string noise = [] {
    std::string bytes(4 << 20, '\0');
    std::ranges::generate(bytes, std::mt19937());
    return bytes;
  }();
  return std::string_view(noise).substr(Random(static_cast<int64_t>(noise.size() - size)), size);
}

int64_t Random(int64_t bound) {
  static std::atomic<uint32_t> threads = 0;
  thread_local std::minstd_rand random(++threads);
  return static_cast<int64_t>(random() % bound);
}

}  // namespace skiff::bench
