#pragma once

#include "measure.h"

namespace skiff::bench {

// What RocksDB can do by itself: puts in one table, with a sync for every `batch`.
Figure BareRocksDb(const Settings& settings, int batch);

}  // namespace skiff::bench
