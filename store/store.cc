#include "store/store.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "store/base/status_macros.h"
#include "store/watch/watch_feed.h"

namespace skiff {
namespace {

using Mode = Database::Mode;

// A byte that is put may be on disk three times: in the WAL, in `log` and in `keys`.
constexpr int kCopies = 3;

bool IsWritable(const Database& database) {
  return !database.is_read_only() && database.failure().ok();
}

absl::Status CannotWrite(const absl::Status& cause) {
  return absl::UnavailableError(absl::StrCat("cannot write to disk: ", cause.message()));
}

}  // namespace

absl::StatusOr<StoreState> LoadState(const Tables& tables) {
  std::string bytes;
  SKIFF_ASSIGN(const bool found, tables.Get(Table::kMeta, kStateKey, bytes));
  if (!found) return StoreState();
  return DecodeStoreState(bytes);
}

Store::Store(const StoreOptions& options)
    : options_(options), feed_(std::make_shared<WatchFeed>(latest_)) {}

Store::~Store() { feed_->Close(); }

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& path,
                                                   const StoreOptions& options) {
  std::unique_ptr<Store> store(new Store(options));
  SKIFF_ASSIGN(store->directory_, DataDirectory::Open(path, options));
  store->space_ = std::make_unique<DiskSpace>(store->directory_->path(), store->directory_->env());
  SKIFF_TRY(store->OpenDatabase());
  SKIFF_ASSIGN(const StoreState state, LoadState(*store->database_->Snapshot()));
  store->Publish(state, {});
  return store;
}

absl::Status Store::OpenDatabase() {
  const auto open = [this](Mode mode) {
    SKIFF_ASSIGN(database_, Database::Open(directory_->database_path(), options_, mode));
    return absl::OkStatus();
  };
  // In a formatted directory, a missing database is data loss, so it is not created again.
  if (!directory_->formatted()) {
    SKIFF_TRY(open(Mode::kCreate));
    return directory_->MarkFormatted();
  }
  if (absl::Status status = open(Mode::kOpen); !IsOutOfSpace(status)) return status;
  space_->ReleaseReserve();
  if (absl::Status status = open(Mode::kOpen); !IsOutOfSpace(status)) return status;
  return open(Mode::kReadOnly);
}

Batch Store::NewBatch() const { return {database_->Snapshot(), view()->state}; }

absl::Status Store::Commit(Batch batch) {
  if (batch.writes_->empty()) return absl::OkStatus();
  if (!IsWritable(*database_)) return failure().ok() ? MakeError(Error::kNoSpace) : failure();
  if (!batch.changes_.empty()) batch.SaveState();
  const auto start = std::chrono::steady_clock::now();
  const absl::Status status = database_->Write(*batch.writes_);
  syncs_.Add(std::chrono::steady_clock::now() - start);
  if (!status.ok()) return CannotWrite(status);
  space_->Spend(kCopies * batch.writes_->size_bytes());

  const int64_t deletes = std::ranges::count_if(batch.changes_, [](const Change& change) {
    return change.event.type == Event::Type::kDelete;
  });
  deletes_.Add(deletes);
  puts_.Add(std::ssize(batch.changes_) - deletes);
  written_bytes_.Add(batch.writes_->size_bytes());
  Publish(batch.state_, std::move(batch.changes_));
  return absl::OkStatus();
}

bool Store::HasRoomFor(int64_t bytes) {
  if (kCopies * bytes < space_->estimated_room_bytes()) return true;
  return kCopies * bytes < space_->MeasureRoom(database()->size_bytes());
}

bool Store::is_writable() const { return IsWritable(*database()); }

absl::Status Store::failure() const {
  const absl::Status cause = database()->failure();
  return cause.ok() || IsOutOfSpace(cause) ? absl::OkStatus() : CannotWrite(cause);
}

bool Store::PollDiskState() {
  const std::shared_ptr<Database> current = database();
  if (!IsWritable(*current)) return failure().ok();
  space_->ResizeReserveFile(current->size_bytes());
  return false;
}

// RocksDB cannot safely go on after a failed write. It must be reopened, which needs the failed
// instance closed. Readers must not wait for that, so a read-only instance serves them in between.
// Opening discards the write that failed, so all three instances hold the same state, and the
// layers above notice nothing.
absl::Status Store::Recover() {
  const auto now = std::chrono::steady_clock::now();
  if (IsWritable(*database_) || !failure().ok() || now < next_attempt_) return absl::OkStatus();
  space_->ReleaseReserve();
  if (!database_->is_read_only()) {
    frozen_ = database_;
    frozen_->Freeze();
    SKIFF_TRY(Reopen(Mode::kReadOnly));
  }
  if (frozen_.use_count() > 1) return absl::OkStatus();
  frozen_.reset();
  // Opening for writing flushes the memtables, so there must be room for them.
  if (space_->FreeBytes() <= (1 << 20) + database_->stats().memtable_bytes) return absl::OkStatus();
  return Reopen(Mode::kOpen);
}

absl::Status Store::Reopen(Mode mode) {
  absl::StatusOr<std::unique_ptr<Database>> opened =
      Database::Open(directory_->database_path(), options_, mode, database_->last_sequence());
  if (!opened.ok()) {
    next_attempt_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    return opened.status();
  }
  database_ = *std::move(opened);
  Publish(view()->state, {});
  return absl::OkStatus();
}

Store::Stats Store::stats() const {
  return {puts_.value(), deletes_.value(), written_bytes_.value(), syncs_.counts()};
}

void Store::Publish(const StoreState& state, std::vector<Change> changes) {
  feed_->Publish(
      std::make_shared<const ReadView>(ReadView{database_, database_->Snapshot(), state, &counts_}),
      std::move(changes));
}

}  // namespace skiff
