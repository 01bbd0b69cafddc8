#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>

namespace skiff {

// A count that only goes up. Any thread may call, and none waits for another.
class Counter {
 public:
  void Add(int64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
  int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_ = 0;
};

// Counts durations, in buckets that double from 125 microseconds to 8.192 seconds. From one
// millisecond up, the buckets are those of etcd's disk metrics. Any thread may call, and none waits
// for another.
class Histogram {
 public:
  static constexpr int kBounds = 17;
  static constexpr std::chrono::nanoseconds Bound(int bucket) {
    return std::chrono::microseconds(125 << bucket);
  }

  struct Counts {
    // Each bucket counts the durations above the previous bound and up to its own. The last bucket
    // counts the rest.
    std::array<int64_t, kBounds + 1> buckets{};
    std::chrono::nanoseconds sum{};
  };

  void Add(std::chrono::nanoseconds duration) {
    const auto multiples = static_cast<uint64_t>((duration.count() - 1) / Bound(0).count());
    buckets_[std::min<int>(std::bit_width(multiples), kBounds)].Add();
    nanoseconds_.Add(duration.count());
  }

  Counts counts() const {
    Counts counts{.sum = std::chrono::nanoseconds(nanoseconds_.value())};
    std::ranges::transform(buckets_, counts.buckets.begin(), &Counter::value);
    return counts;
  }

 private:
  std::array<Counter, kBounds + 1> buckets_;
  Counter nanoseconds_;
};

}  // namespace skiff
