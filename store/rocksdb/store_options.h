#pragma once

#include <cstdint>

namespace rocksdb {
class Env;
}

namespace skiff {

struct StoreOptions {
  int64_t cache_bytes = 64 << 20;
  bool sync = true;
  rocksdb::Env* env = nullptr;  // The file system to use, if not the machine's.
};

}  // namespace skiff
