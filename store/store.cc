#include "store/store.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "store/status_macros.h"
#include "store/watch_feed.h"

namespace skiff {
namespace {

absl::StatusOr<StoreState> LoadState(const Database& database) {
  std::string bytes;
  SKIFF_ASSIGN(const bool found, database.Snapshot()->Get(Table::kMeta, kStateKey, bytes));
  if (!found) return StoreState();
  return DecodeStoreState(bytes);
}

}  // namespace

Store::Store() : feed_(std::make_shared<WatchFeed>(latest_)) {}

Store::~Store() { feed_->Close(); }

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& path,
                                                   const StoreOptions& options) {
  std::unique_ptr<Store> store(new Store);
  SKIFF_ASSIGN(store->directory_, DataDirectory::Open(path, options));
  // Once formatted, a missing database is a loss to report, not a reason to start afresh.
  const bool is_new = !store->directory_->formatted();
  SKIFF_ASSIGN(store->database_,
               Database::Open(store->directory_->database_path(), options,
                              is_new ? Database::Mode::kCreate : Database::Mode::kOpen));
  if (is_new) SKIFF_TRY(store->directory_->MarkFormatted());
  SKIFF_ASSIGN(const StoreState state, LoadState(*store->database_));
  store->Publish(state, {});
  return store;
}

Batch Store::NewBatch() const { return {database_->NewBuffer(), view()->state}; }

absl::Status Store::Commit(Batch batch) {
  if (batch.buffer_->empty()) return absl::OkStatus();
  if (!failure_.ok()) return failure_;
  if (!batch.changes_.empty()) batch.SaveState();
  const auto start = std::chrono::steady_clock::now();
  const absl::Status status = database_->Write(*batch.buffer_);
  syncs_.Add(std::chrono::steady_clock::now() - start);
  if (!status.ok()) {
    failure_ = absl::UnavailableError(absl::StrCat("cannot write to disk: ", status.message()));
    return failure_;
  }
  const int64_t deletes = std::ranges::count_if(batch.changes_, [](const Change& change) {
    return change.event.type == Event::Type::kDelete;
  });
  deletes_.Add(deletes);
  puts_.Add(std::ssize(batch.changes_) - deletes);
  written_bytes_.Add(batch.buffer_->size_bytes());
  Publish(batch.state_, std::move(batch.changes_));
  return absl::OkStatus();
}

Store::Stats Store::stats() const {
  return {puts_.value(), deletes_.value(), written_bytes_.value(), syncs_.counts()};
}

void Store::Publish(const StoreState& state, std::vector<Change> changes) {
  feed_->Publish(std::make_shared<const View>(View{database_->Snapshot(), state, &counts_}),
                 std::move(changes));
}

}  // namespace skiff
