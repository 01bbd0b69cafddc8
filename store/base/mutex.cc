#include "store/base/mutex.h"

namespace skiff {
namespace {

// Tells the processor that this thread is spinning.
void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

// Most mutexes are held for less than a microsecond, and sleeping and being woken take several.
void Mutex::LockContended() {
  constexpr int kTries = 25;
  constexpr int kPausesPerTry = 4;
  for (int i = 0; i < kTries; ++i) {
    for (int j = 0; j < kPausesPerTry; ++j) Pause();
    if (mutex_.try_lock()) return;
  }
  mutex_.lock();
}

}  // namespace skiff
