#include "store/database.h"

#include <absl/strings/match.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/listener.h>
#include <rocksdb/utilities/write_batch_with_index.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "store/check.h"
#include "store/disk_space.h"
#include "store/mutex.h"
#include "store/private_threads.h"
#include "store/rocksdb_options.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

#if ROCKSDB_MAJOR >= 10
using DbPointer = std::unique_ptr<rocksdb::DB>;
#else
using DbPointer = rocksdb::DB*;
#endif

// Sees to the logs, and sets the options that depend on `mode`.
absl::Status Prepare(const std::filesystem::path& path, Database::Mode mode, uint64_t last_sequence,
                     rocksdb::DBOptions& options) {
  using enum Database::Mode;
  options.create_if_missing = options.create_missing_column_families = mode == kCreate;
  if (options.env->FileExists(path / "CURRENT").IsNotFound()) {
    if (mode == kCreate) return absl::OkStatus();
    return absl::DataLossError("corruption: there is no database in " + path.string());
  }
  if (mode == kSalvage) {
    options.paranoid_checks = false;
    options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
    return absl::OkStatus();
  }
  if (mode != kInspect) return SettleLogs(*options.env, path, last_sequence);
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  return CheckLogs(*options.env, path);
}

}  // namespace

bool IsOutOfSpace(const absl::Status& status) {
  // RocksDB has a code for only the first, and drops even that in some places.
  return absl::IsUnavailable(status) &&
         std::ranges::any_of(std::array{ENOSPC, EDQUOT, EFBIG}, [&](int error) {
           return absl::StrContains(status.message(), std::generic_category().message(error));
         });
}

// Runs `visit` over the iterator that `open` makes from bounded options.
template <typename Opener>
absl::Status Database::Scan(Opener open, std::string_view from, std::string_view to,
                            Tables::Visitor visit) const {
  const rocksdb::Slice upper(to);
  rocksdb::ReadOptions options;
  if (!to.empty()) options.iterate_upper_bound = &upper;
  const std::unique_ptr<rocksdb::Iterator> it(open(options));
  for (it->Seek(from); it->Valid(); it->Next()) {
    const std::string_view key = it->key().ToStringView();
    if (!to.empty() && key >= to) break;  // A buffer's iterator may stop past the bound.
    SKIFF_ASSIGN(const Then then, visit(key, it->value().ToStringView()));
    if (then == Then::kStop) break;
  }
  return Explain(it->status());
}

absl::StatusOr<bool> Database::Found(const rocksdb::Status& status) const {
  if (status.ok()) return true;
  if (status.IsNotFound()) return false;
  return Explain(status);
}

class Database::SnapshotTables final : public Tables {
 public:
  explicit SnapshotTables(const Database& database)
      : database_(database), snapshot_(database.db_->GetSnapshot()) {}
  ~SnapshotTables() override { database_.db_->ReleaseSnapshot(snapshot_); }

  absl::StatusOr<bool> Get(Table table, std::string_view key, std::string& value) const override {
    rocksdb::ReadOptions options;
    options.snapshot = snapshot_;
    return database_.Found(database_.db_->Get(options, database_.family(table), key, &value));
  }

  absl::Status Scan(Table table, std::string_view from, std::string_view to,
                    Visitor visit) const override {
    const auto open = [&](rocksdb::ReadOptions& options) {
      options.snapshot = snapshot_;
      return database_.db_->NewIterator(options, database_.family(table));
    };
    return database_.Scan(open, from, to, visit);
  }

 private:
  const Database& database_;
  const rocksdb::Snapshot* const snapshot_;
};

class Database::IndexedBuffer final : public WriteBuffer {
 public:
  explicit IndexedBuffer(const Database& database) : database_(database) {}

  absl::StatusOr<bool> Get(Table table, std::string_view key, std::string& value) const override {
    return database_.Found(writes_.GetFromBatchAndDB(database_.db_.get(), rocksdb::ReadOptions(),
                                                     database_.family(table), key, &value));
  }

  absl::Status Scan(Table table, std::string_view from, std::string_view to,
                    Visitor visit) const override {
    const auto open = [&](rocksdb::ReadOptions& options) {
      rocksdb::ColumnFamilyHandle* family = database_.family(table);
      return writes_.NewIteratorWithBase(family, database_.db_->NewIterator(options, family),
                                         &options);
    };
    return database_.Scan(open, from, to, visit);
  }

  void Put(Table table, std::string_view key, std::string_view value) override {
    SKIFF_CHECK(writes_.Put(database_.family(table), key, value).ok());
  }
  void Delete(Table table, std::string_view key) override {
    SKIFF_CHECK(writes_.Delete(database_.family(table), key).ok());
  }

  void Mark() override {
    writes_.SetSavePoint();
    marked_bytes_ = size_bytes();
  }
  void Rollback() override {
    // Rolling back rebuilds the whole index, and most failures have written nothing.
    if (size_bytes() != marked_bytes_) SKIFF_CHECK(writes_.RollbackToSavePoint().ok());
  }

  bool empty() const override { return batch()->Count() == 0; }
  int64_t size_bytes() const override { return static_cast<int64_t>(batch()->GetDataSize()); }

  rocksdb::WriteBatch* batch() const { return writes_.GetWriteBatch(); }

 private:
  const Database& database_;
  // Mutable only because RocksDB does not declare its reads const.
  mutable rocksdb::WriteBatchWithIndex writes_{rocksdb::BytewiseComparator(), /*reserved_bytes=*/0,
                                               /*overwrite_key=*/true};
  int64_t marked_bytes_ = 0;
};

class Database::Monitor final : public rocksdb::EventListener {
 public:
  void Note(const rocksdb::Status& status) {
    const MutexLock lock(mutex_);
    failure_.Update(FromRocksDb(status));
  }

  absl::Status failure() const {
    const MutexLock lock(mutex_);
    return failure_;
  }

  void OnBackgroundError(rocksdb::BackgroundErrorReason, rocksdb::Status* status) override {
    Note(*status);
  }

  // RocksDB's own recovery from a failed write can go on with a broken log, and then abort.
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason, rocksdb::Status,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }

 private:
  mutable Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& path,
                                                         const StoreOptions& options, Mode mode,
                                                         uint64_t last_sequence) {
  std::unique_ptr<Database> database(new Database);
  database->env_ = WithPrivateThreads(options.env);
  database->path_ = path;
  database->sync_ = options.sync;
  database->is_read_only_ = mode != Mode::kCreate && mode != Mode::kOpen;
  const int64_t unit_bytes = VolumeUnitBytes(path.parent_path());
  rocksdb::DBOptions db_options = DatabaseOptions(options, unit_bytes);
  db_options.env = database->env_.get();
  db_options.listeners.push_back(database->monitor_);
  SKIFF_TRY(Prepare(path, mode, last_sequence, db_options));

  const auto families = ColumnFamilies(options, unit_bytes);
  DbPointer db{};
  SKIFF_TRY(database->Explain(
      database->is_read_only_
          ? rocksdb::DB::OpenForReadOnly(db_options, path, families, &database->families_, &db)
          : rocksdb::DB::Open(db_options, path, families, &database->families_, &db)));
  database->db_ = std::unique_ptr<rocksdb::DB>(std::move(db));
  database->last_sequence_ = database->db_->GetLatestSequenceNumber();
  return database;
}

Database::Database() : monitor_(std::make_shared<Monitor>()) {}

Database::~Database() {
  if (db_ == nullptr) return;
  // Everything acknowledged is synced already, so nothing here can lose a write.
  for (rocksdb::ColumnFamilyHandle* family : families_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
  db_->Close().PermitUncheckedError();
}

std::unique_ptr<Tables> Database::Snapshot() const {
  return std::make_unique<SnapshotTables>(*this);
}

std::unique_ptr<WriteBuffer> Database::NewBuffer() const {
  return std::make_unique<IndexedBuffer>(*this);
}

absl::Status Database::Write(WriteBuffer& buffer) {
  rocksdb::WriteOptions options;
  options.sync = sync_;
  const rocksdb::Status status = db_->Write(options, static_cast<IndexedBuffer&>(buffer).batch());
  if (status.ok()) {
    last_sequence_ = db_->GetLatestSequenceNumber();
    return absl::OkStatus();
  }
  monitor_->Note(status);
  return failure();
}

absl::Status Database::failure() const { return monitor_->failure(); }

void Database::Freeze() {
  StopRewriting();
  rocksdb::CancelAllBackgroundWork(db_.get(), /*wait=*/true);
  db_->DisableFileDeletions().PermitUncheckedError();
}

absl::Status Database::Flush() {
  rocksdb::FlushOptions options;
  options.allow_write_stall = true;
  return FromRocksDb(db_->Flush(options, families_));
}

void Database::StartFlush() {
  rocksdb::FlushOptions options;
  options.wait = false;
  db_->Flush(options, families_).PermitUncheckedError();  // The next write reports any trouble.
}

absl::Status Database::Rewrite() {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  for (rocksdb::ColumnFamilyHandle* family : families_) {
    SKIFF_TRY(FromRocksDb(db_->CompactRange(options, family, nullptr, nullptr)));
  }
  return absl::OkStatus();
}

void Database::StopRewriting() { db_->DisableManualCompaction(); }

int64_t Database::size_bytes() const {
  const Stats sizes = stats();
  return sizes.table_bytes + sizes.memtable_bytes;
}

Database::Stats Database::stats() const {
  using Properties = rocksdb::DB::Properties;
  const auto shared = [&](const std::string& property) {
    uint64_t value = 0;
    db_->GetIntProperty(property, &value);
    return static_cast<int64_t>(value);
  };
  const auto summed = [&](const std::string& property) {
    uint64_t value = 0;
    db_->GetAggregatedIntProperty(property, &value);
    return static_cast<int64_t>(value);
  };
  return {.table_bytes = summed(Properties::kTotalSstFilesSize),
          .memtable_bytes = summed(Properties::kCurSizeAllMemTables),
          .cache_bytes = shared(Properties::kBlockCacheUsage),
          .pending_compaction_bytes = summed(Properties::kEstimatePendingCompactionBytes),
          .stalled = shared(Properties::kIsWriteStopped) > 0 ||
                     shared(Properties::kActualDelayedWriteRate) > 0};
}

}  // namespace skiff
