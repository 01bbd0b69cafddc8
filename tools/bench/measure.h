// What all the benchmarks share. They throw if a call fails, or if work turns out not to be done.
#pragma once

#include <sys/types.h>

#include <algorithm>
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
inline constexpr int64_t kKeysPerTxn = 100;  // In loading a store.
inline constexpr size_t kValueBytes = 256;
inline constexpr size_t kObjectBytes = 2048;  // The size of a typical Kubernetes object.

enum class Side { kSkiff, kEtcd };

struct Settings {
  // `count` is for a million keys. A smaller run has less of everything.
  int64_t Scaled(int64_t count) const { return std::max<int64_t>(count * keys / 1'000'000, 8); }

  std::filesystem::path programs;  // Where skiffd and etcd are.
  std::filesystem::path scratch;
  std::vector<Side> sides = {Side::kSkiff, Side::kEtcd};
  int rounds = 5;
  Time::duration round_length = std::chrono::seconds(1);
  int64_t keys = 1'000'000;
  std::vector<std::string> only;  // Patterns for the names of rows. None means every row.
};

// More is better of the first, and less of all the others.
enum class Unit {
  kPerSecond,
  kCpuMicroseconds,
  kCpuMillisecondsPerSecond,
  kMilliseconds,
  kMiB,
  kKiBPerSecond,
  kNumber,
};

// What one side did in one round.
struct Figure {
  double value = 0;
  Unit unit = Unit::kPerSecond;
  // The rest are zero where they do not apply.
  double p50_ms = 0;
  double p99_ms = 0;
  int64_t count = 0;       // Operations.
  double cpu_seconds = 0;  // The server's, for all of them.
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
  double PercentileMs(size_t percent);

  pid_t process_;
  double cpu_at_start_;
  Time::time_point start_ = Time::now();
  std::vector<Time::duration> latencies_;
};

void Require(bool holds, std::string_view expectation);

inline double Seconds(Time::duration time) { return std::chrono::duration<double>(time).count(); }
inline double Milliseconds(Time::duration time) { return 1000 * Seconds(time); }
inline Time::duration FromSeconds(double seconds) {
  return std::chrono::duration_cast<Time::duration>(std::chrono::duration<double>(seconds));
}

// Keys sort by their numbers.
std::string Key(std::string_view prefix, int64_t number);
// The keys that a store is loaded with.
inline std::string Key(int64_t number) { return Key("/key/", number); }
// Bytes that do not compress, and seldom repeat.
std::string_view Noise(size_t size);
// A number below `bound`, from a sequence that each thread starts alike in every run.
int64_t Random(int64_t bound);

}  // namespace skiff::bench
