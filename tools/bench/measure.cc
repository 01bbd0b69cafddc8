#include "measure.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <fstream>
#include <random>
#include <stdexcept>
#include <thread>

namespace skiff::bench {

bool Settings::Wants(std::string_view row) const {
  return only.empty() || std::ranges::any_of(only, [row](const std::string& word) {
           return absl::StartsWithIgnoreCase(std::string(row), word);
         });
}

Stopwatch::Stopwatch(pid_t process) : process_(process), cpu_at_start_(CpuSeconds(process)) {}

void Stopwatch::Merge(const Stopwatch& other) {
  latencies_.insert(latencies_.end(), other.latencies_.begin(), other.latencies_.end());
}

Figure Stopwatch::Rate(int64_t count) {
  Require(count > 0, "some work is done");
  Figure figure{.value = 1000.0 * count / Milliseconds(elapsed()),
                .cpu_us = 1e6 * (CpuSeconds(process_) - cpu_at_start_) / count};
  if (latencies_.empty()) return figure;
  std::ranges::sort(latencies_);
  figure.p50_ms = Milliseconds(latencies_[latencies_.size() / 2]);
  figure.p99_ms = Milliseconds(latencies_[latencies_.size() * 99 / 100]);
  return figure;
}

void Require(bool holds, std::string_view expectation) {
  if (!holds) throw std::runtime_error("expected that " + std::string(expectation));
}

double CpuSeconds(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  Require(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &time) == 0,
          "the server is running");
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

void Settle(pid_t process) {
  constexpr std::chrono::milliseconds kGap{200};
  for (double before = -1; CpuSeconds(process) - before > 0.02; std::this_thread::sleep_for(kGap)) {
    before = CpuSeconds(process);
  }
}

double MemoryMiB(pid_t process, const std::string& field) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string word; status >> word;) {
    if (double kib = 0; word == field + ":" && status >> kib) return kib / 1024;
  }
  throw std::runtime_error("cannot read the server's memory");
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
