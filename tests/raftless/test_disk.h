#pragma once

#include <cstdint>
#include <memory>

namespace rocksdb {
class Env;
}

namespace skiff {

// The machine's file system, but the test controls the syncs of RocksDB's write-ahead log. What is
// written to that log reaches its file only with a sync. Any thread may call.
class TestDisk {
 public:
  TestDisk();
  ~TestDisk();

  rocksdb::Env* env() const { return env_.get(); }

  // Syncs of the log that have begun.
  int64_t syncs() const;

  // Makes each sync of the log wait until it is let through.
  void Hold();
  // Returns once a sync is waiting. Throws if none comes.
  void AwaitHeldSync();
  void LetOneThrough();
  void Release();

  // Fails the next sync of the log, held or not, and no other.
  void FailOneSync();
  // The same, but a restart finds what was written.
  void FailOneSyncButKeepItsData();

  // While the disk is full, the log is not synced and no file is created.
  void SetFull(bool full);
  // Reports no more than this as free, though writes still succeed.
  void LimitFreeBytes(uint64_t bytes);

  // While the power is off, no file is synced, created, renamed or removed.
  void SetPower(bool on);

 private:
  class Files;

  std::shared_ptr<Files> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace skiff
