#pragma once

#include <memory>

namespace rocksdb {
class Env;
}

namespace skiff {

// Wraps `base`, adding background threads of its own that end with it. RocksDB's own are shared
// with the host program, and last as long as the process.
std::unique_ptr<rocksdb::Env> WithOwnThreadPools(rocksdb::Env& base);

}  // namespace skiff
