// The benchmarks that run in this process.
#pragma once

#include <skiff/node.h>

#include <functional>

#include "measure.h"

namespace skiff::bench {

struct EmbeddedFigures {
  Figure get;
  Figure put;
};

// Gets on a thread for each core, and puts on kInFlight threads.
EmbeddedFigures EmbeddedSkiff(const Settings& settings);
// The same, by the program etcd-embedded.
EmbeddedFigures EmbeddedEtcd(const Settings& settings);

// Puts the keys from `first` to just before `end`, a hundred at a time.
void Fill(Kv& kv, int64_t first, int64_t end);
// Runs `step` over and over, on each of `threads` threads.
Figure Repeat(int threads, Time::duration duration, const std::function<void()>& step);
void GetAny(Kv& kv, int64_t keys);
void PutAny(Kv& kv, int64_t keys);

// Prints how costs change as a store grows and ages.
void ShowGrowth(const Settings& settings);

// Takes etcd's flags, and answers every gRPC call with an empty message until it is killed.
int ServeNothing(int argc, char** argv);
Figure CallNothing(const Settings& settings);
// Puts in one RocksDB table, with a sync for every `batch`.
Figure BareRocksDb(const Settings& settings, int batch);

}  // namespace skiff::bench
