// Calls to a store in this process.
#pragma once

#include <skiff/node.h>

#include <functional>

#include "measure.h"

namespace skiff::bench {

// Puts the keys from `first` to just before `end`, in transactions.
void Fill(Kv& kv, int64_t first, int64_t end);
// Reads each of the first `keys` keys once.
void Scan(Kv& kv, int64_t keys);
// Runs `step` over and over, on each of `threads` threads.
Figure Repeat(int threads, Time::duration duration, const std::function<void()>& step);
void GetAny(Kv& kv, int64_t keys);
void PutAny(Kv& kv, int64_t keys);

}  // namespace skiff::bench
