#include "store/base/check.h"

#include <cstdio>
#include <cstdlib>

namespace skiff {

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
  std::abort();
}

}  // namespace skiff
