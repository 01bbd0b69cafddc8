// What all the benchmarks share. They throw if a call fails, or if work turns out not to be done.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::bench {

using Time = std::chrono::steady_clock;

inline constexpr int kConnections = 8;
inline constexpr int kInFlight = 256;
inline constexpr size_t kValueBytes = 256;

struct Settings {
  std::filesystem::path programs;  // Where skiffd and etcd are.
  std::filesystem::path scratch;
  Time::duration duration = std::chrono::seconds(5);  // Of each row that runs for a time.
  int64_t keys = 1'000'000;
  std::vector<std::string> only;

  // Long enough for RocksDB to merge its files, which a short burst of puts would leave for later.
  Time::duration put_duration() const { return 6 * duration; }
  // Whether the row's name starts with one of the words of `only`, if there are any.
  bool Wants(std::string_view row) const;
  // `count` is for a million keys. A smaller run has less of everything.
  int64_t Scaled(int64_t count) const { return std::max<int64_t>(count * keys / 1'000'000, 8); }
};

// A rate, of which more is better, or a cost in milliseconds or MiB.
struct Figure {
  double value = 0;
  const char* unit = "/s";
  double p50_ms = 0;
  double p99_ms = 0;
  double cpu_us = 0;  // The server's, for each thing counted.

  bool is_rate() const { return unit[0] == '/'; }
};

// Times a stretch of one process's work.
class Stopwatch {
 public:
  explicit Stopwatch(pid_t process);

  // Notes the end of something that began at `start`.
  void Note(Time::time_point start) { latencies_.push_back(Time::now() - start); }
  void Merge(const Stopwatch& other);
  Time::duration elapsed() const { return Time::now() - start_; }
  Figure Rate(int64_t count);

 private:
  pid_t process_;
  double cpu_at_start_;
  Time::time_point start_ = Time::now();
  std::vector<Time::duration> latencies_;
};

void Require(bool holds, std::string_view expectation);

inline double Milliseconds(Time::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}
double CpuSeconds(pid_t process);
// Waits until it has finished what earlier work left it to do in the background.
void Settle(pid_t process);
// `field` is VmRSS, or the peak VmHWM.
double MemoryMiB(pid_t process, const std::string& field);

// Keys sort by their numbers.
std::string Key(std::string_view prefix, int64_t number);
// Bytes that do not compress, and seldom repeat.
std::string_view Noise(size_t size);
// A number below `bound`, from a sequence that each thread starts alike in every run.
int64_t Random(int64_t bound);

}  // namespace skiff::bench
