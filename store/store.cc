#include "store/store.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <chrono>
#include <random>
#include <utility>

#include "store/base/status_macros.h"
#include "store/cache/cached_tables.h"
#include "store/tables/overlay.h"
#include "store/watch/watch_feed.h"

namespace skiff {
namespace {

using Mode = Database::Mode;

// A byte that is put may be on disk three times: in the WAL, in `log`, and in the output of a
// merge.
constexpr int kCopies = 3;

uint64_t RandomTimeline() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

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
    : options_(options),
      new_timeline_(RandomTimeline()),
      caches_(options.cache_bytes),
      feed_(std::make_shared<WatchFeed>(latest_, pins_)) {}

Store::~Store() { feed_->Close(); }

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& path,
                                                   const StoreOptions& options) {
  std::unique_ptr<Store> store(new Store(options));
  SKIFF_ASSIGN(store->directory_, DataDirectory::Open(path, options));
  const DataDirectory& directory = *store->directory_;
  store->space_ = options.in_memory
                      ? std::make_unique<DiskSpace>()
                      : std::make_unique<DiskSpace>(directory.path(), directory.env());
  SKIFF_TRY(store->OpenDatabase());
  SKIFF_ASSIGN(const StoreState state, LoadState(*store->database_->Snapshot()));
  store->feed_->Publish(store->NewView(state), nullptr);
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

Batch Store::NewBatch(const SealedBatch* previous) const {
  const std::shared_ptr<const ReadView> newest = view();
  std::shared_ptr<const Tables> base(newest, newest->tables.get());
  // If the view shows `previous` already, laying it on top changes nothing.
  if (previous != nullptr) base = std::make_shared<Overlay>(previous->writes, std::move(base));
  StoreState state = previous != nullptr ? previous->state : newest->state;
  if (state.timeline == 0) state.timeline = new_timeline_;
  return {std::move(base), state};
}

absl::StatusOr<std::shared_ptr<const ReadView>> Store::Write(const SealedBatch& batch) {
  if (batch.writes->empty()) return nullptr;
  SKIFF_TRY(CheckNotFenced());
  if (!IsWritable(*database_)) return failure().ok() ? MakeError(Error::kNoSpace) : failure();
  SKIFF_TRY(UpgradeFormat());
  const auto start = std::chrono::steady_clock::now();
  writing_bytes_ = batch.writes->size_bytes();
  const absl::Status status = database_->Write(*batch.writes);
  writing_bytes_ = 0;
  syncs_.Add(std::chrono::steady_clock::now() - start);
  if (!status.ok()) return CannotWrite(status);
  space_->Spend(kCopies * batch.writes->size_bytes());
  return NewView(batch.state);
}

// Every record of format 1 is also one of format 2, so the migration is only a change of label. It
// must be durable before the first write that an earlier release could not read.
absl::Status Store::UpgradeFormat() {
  absl::Status status = directory_->MarkFormatted();
  if (IsOutOfSpace(status)) {
    space_->ReleaseReserve();
    status = directory_->MarkFormatted();
  }
  if (status.ok()) return status;
  return IsOutOfSpace(status) ? MakeError(Error::kNoSpace) : CannotWrite(status);
}

void Store::Publish(const SealedBatch& batch, const std::shared_ptr<const ReadView>& view) {
  if (view == nullptr) return;
  puts_.Add(batch.puts);
  deletes_.Add(batch.deletes);
  put_bytes_.Add(batch.put_bytes);
  // Each of the log's other writes is a removal.
  compacted_changes_.Add(std::ranges::distance(batch.writes->Range(Table::kLog)) - batch.puts -
                         batch.deletes);
  written_bytes_.Add(batch.writes->size_bytes());
  if (options_.use_caches) caches_.Add(batch);
  if (observer_) observer_(batch);
  feed_->Publish(view, &batch);
  if (options_.use_caches) caches_.DropReplaced(batch);
}

absl::Status Store::Commit(Batch batch) {
  const SealedBatch sealed = std::move(batch).Seal();
  SKIFF_ASSIGN(const std::shared_ptr<const ReadView> view, Write(sealed));
  Publish(sealed, view);
  return absl::OkStatus();
}

bool Store::HasRoomFor(int64_t bytes) {
  bytes += writing_bytes_;
  if (kCopies * bytes < space_->estimated_room_bytes()) return true;
  return kCopies * bytes < space_->MeasureRoom(database()->size_bytes());
}

absl::Status Store::CheckNotFenced() const {
  if (!is_fenced_) return absl::OkStatus();
  return absl::UnavailableError(
      "another node has taken over from this one, which no longer writes");
}

bool Store::is_writable() const { return !is_fenced_ && IsWritable(*database()); }

absl::Status Store::failure() const {
  SKIFF_TRY(CheckNotFenced());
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
  if (frozen_ != nullptr) pins_.ReleaseViewsOf(*frozen_);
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
  feed_->Publish(NewView(view()->state), nullptr);
  return absl::OkStatus();
}

Store::Stats Store::stats() const {
  return {
      puts_.value(),          deletes_.value(),     put_bytes_.value(), compacted_changes_.value(),
      written_bytes_.value(), caches_.used_bytes(), syncs_.counts()};
}

std::shared_ptr<const ReadView> Store::NewView(const StoreState& state) {
  std::unique_ptr<Tables> tables = database_->Snapshot();
  if (options_.use_caches)
    tables = std::make_unique<CachedTables>(std::move(tables), caches_, state);
  return std::make_shared<const ReadView>(
      ReadView{database_, std::move(tables), state, &caches_.counts});
}

}  // namespace skiff
