#include "node_calls.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>

namespace skiff::bench {

void Fill(Kv& kv, int64_t first, int64_t end) {
  while (first < end) {
    TxnRequest txn;
    while (first < end && std::ssize(txn.then) < kKeysPerTxn) {
      txn.then.emplace_back(PutRequest{Key(first++), std::string(Noise(kValueBytes))});
    }
    Require(kv.Txn(std::move(txn)).ok(), "keys can be loaded");
  }
}

void Scan(Kv& kv, int64_t keys) {
  constexpr int64_t kKeysPerCall = 5000;
  for (int64_t first = 0; first < keys; first += kKeysPerCall) {
    const RangeResponse page =
        kv.Range({KeyRange::Between(Key(first), Key(first + kKeysPerCall))}).value();
    Require(std::ssize(page.kvs) == std::min(kKeysPerCall, keys - first),
            "a range has all its keys");
  }
}

Figure Repeat(int threads, Time::duration duration, const std::function<void()>& step) {
  Stopwatch whole(getpid());
  std::atomic<int64_t> count = 0;
  std::vector<std::future<Stopwatch>> running(threads);
  for (std::future<Stopwatch>& thread : running) {
    thread = std::async(std::launch::async, [&, end = Time::now() + duration] {
      Stopwatch own(getpid());
      int64_t steps = 0;
      do {
        const Time::time_point start = Time::now();
        step();
        own.Note(start);
        ++steps;
      } while (Time::now() < end);
      count += steps;
      return own;
    });
  }
  for (std::future<Stopwatch>& thread : running) whole.Merge(thread.get());
  return whole.Rate(count);
}

void GetAny(Kv& kv, int64_t keys) {
  Require(kv.Get(Key(Random(keys))).value().value().value.size() == kValueBytes,
          "a get gives the value");
}

void PutAny(Kv& kv, int64_t keys) {
  Require(kv.Put(Key(Random(keys)), std::string(Noise(kValueBytes))).ok(), "a put succeeds");
}

}  // namespace skiff::bench
