#include "fixture.h"

#include <rocksdb/perf_context.h>
#include <rocksdb/perf_level.h>

#include <utility>

#include "store/mvcc/range.h"
#include "store/mvcc/txn.h"

namespace skiff {

ReadCost Measure(absl::FunctionRef<void()> work) {
  rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);
  rocksdb::PerfContext& counts = *rocksdb::get_perf_context();
  counts.Reset();
  work();
  return {counts.get_read_bytes + counts.multiget_read_bytes + counts.iter_read_bytes,
          counts.internal_delete_skipped_count};
}

void StoreFixture::Reopen() {
  store_.reset();
  store_ = Must(Store::Open(directory_.path(), options_));
}

void StoreFixture::Commit(absl::FunctionRef<absl::Status(Batch&)> request) {
  Batch batch = store_->NewBatch();
  Must(batch.Apply([&] { return request(batch); }));
  Must(store_->Commit(std::move(batch)));
}

Revision StoreFixture::Write(std::vector<Op> ops) {
  Commit([&](Batch& batch) { return Execute(batch, TxnRequest{.then = std::move(ops)}).status(); });
  return state().revision;
}

Revision StoreFixture::Put(std::string key, std::string value) {
  return Write({PutRequest{std::move(key), std::move(value)}});
}

Revision StoreFixture::Fill(const std::string& prefix, int count, const std::string& value) {
  std::vector<Op> puts(count);
  for (int i = 0; i < count; ++i) puts[i] = PutRequest{Key(prefix, i), value};
  return Write(std::move(puts));
}

Revision StoreFixture::Delete(KeyRange keys) { return Write({DeleteRequest{std::move(keys)}}); }

void StoreFixture::Compact(Revision compact_revision) {
  Commit([&](Batch& batch) { return batch.Compact(compact_revision); });
}

bool StoreFixture::CompactOneStep() {
  bool done = false;
  Commit([&](Batch& batch) {
    done = Must(batch.CompactPhysically());
    return absl::OkStatus();
  });
  return done;
}

void StoreFixture::CompactPhysically() {
  while (!CompactOneStep()) {
  }
}

absl::StatusOr<RangeResponse> StoreFixture::Range(const RangeRequest& request,
                                                  ReadLimit limit) const {
  const std::shared_ptr<const ReadView> view = store_->view();
  Reader reader = view->reader(limit);
  return ExecuteRange(reader, request);
}

int64_t StoreFixture::CountEntries(Table table) const {
  int64_t count = 0;
  Must(store_->view()->tables->Scan(table, "", "", [&](std::string_view, std::string_view) {
    ++count;
    return ScanControl::kContinue;
  }));
  return count;
}

std::string StoreFixture::Key(const std::string& prefix, int number) {
  return prefix + std::to_string(1'000'000 + number);
}

}  // namespace skiff
