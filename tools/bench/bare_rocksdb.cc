#include "bare_rocksdb.h"

#include <rocksdb/db.h>

#include "node_calls.h"
#include "store/rocksdb/rocksdb_options.h"

namespace skiff::bench {

Figure BareRocksDb(const Settings& settings, int batch) {
  const std::filesystem::path directory = settings.scratch / "bare";
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compression = rocksdb::kLZ4Compression;
  DbPointer opened{};
  Require(rocksdb::DB::Open(options, directory, &opened).ok(), "RocksDB opens");
  std::unique_ptr<rocksdb::DB> db(std::exchange(opened, nullptr));
  rocksdb::WriteOptions synced;
  synced.sync = true;
  Figure figure = Repeat(1, 2 * settings.round_length, [&] {
    rocksdb::WriteBatch writes;
    for (int i = 0; i < batch; ++i) {
      writes.Put(Key(Random(settings.keys)), Noise(kValueBytes)).PermitUncheckedError();
    }
    Require(db->Write(synced, &writes).ok(), "RocksDB writes");
  });
  figure.value *= batch;
  figure.count *= batch;
  db.reset();
  std::filesystem::remove_all(directory);
  return figure;
}

}  // namespace skiff::bench
