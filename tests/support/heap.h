#pragma once

#include <malloc.h>

#include <cstdint>

namespace skiff {

// What the process has allocated and not freed. Under a sanitizer's allocator it does not change.
inline int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace skiff
