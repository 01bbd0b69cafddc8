#include "raftless/background/compactor.h"

#include <algorithm>
#include <utility>

#include "raftless/util/log.h"
#include "store/base/status_macros.h"
#include "store/mvcc/compaction.h"

namespace skiff {
namespace {

// Less than this is not worth rewriting any file for.
constexpr int64_t kMinReclaimBytes = 256 << 10;
constexpr int64_t kShortOfRoomBytes = 4 << 20;

}  // namespace

Compactor::Compactor(Dispatcher& dispatcher, Alarms& alarms, Store& store,
                     const NodeOptions& options, Clock::Instant now)
    : dispatcher_(dispatcher),
      alarms_(alarms),
      store_(store),
      options_(options),
      retention_(options, now),
      // The dead space that an earlier run left is not recorded. Live data never takes three times
      // its size, so anything beyond that is dead.
      dead_bytes_(std::max<int64_t>(
          store.database()->stats().table_bytes - 3 * store.view()->state.log_bytes, 0)) {}

void Compactor::Compact(const Caller& caller, CompactRequest request, Done<Revision> done) {
  dispatcher_.Write(
      dispatcher_.authorizer().ForAdmin(caller), {RequestClass::kWrites},
      [this, compact_revision = request.revision](Batch& batch) -> absl::StatusOr<Revision> {
        SKIFF_TRY(alarms_.Check(batch, 0));
        SKIFF_TRY(batch.Compact(compact_revision));
        return batch.revision();
      },
      [this, request, done = std::move(done)](absl::StatusOr<Revision> newest) mutable {
        if (newest.ok() && request.physical) return StartPhysicalCompaction(std::move(done));
        if (newest.ok()) StartPhysicalCompaction(nullptr);
        done(std::move(newest));
      });
}

void Compactor::Defragment(const Caller& caller, Done<Empty> done) {
  dispatcher_.Read(
      dispatcher_.authorizer().ForAdmin(caller), {RequestClass::kScans},
      [](Reader&) -> absl::StatusOr<Empty> { return Empty(); },
      [this, done = std::move(done)](const absl::StatusOr<Empty>& admitted) mutable {
        if (!admitted.ok()) return done(admitted);
        StartPhysicalCompaction(
            [this, done = std::move(done)](const absl::StatusOr<Revision>& compacted) mutable {
              compacted.ok() ? Rewrite(std::move(done)) : done(compacted.status());
            });
      });
}

void Compactor::Rewrite(Done<Empty> done) {
  {
    const MutexLock lock(mutex_);
    defragmenting_.push_back(std::move(done));
    if (defragmenting_.size() > 1) return;
  }
  rewriter_.Post([this] {
    std::vector<Done<Empty>> waiting;
    {
      const MutexLock lock(mutex_);
      waiting.swap(defragmenting_);
      dead_bytes_ = unflushed_bytes_ = 0;
    }
    const absl::Status status = store_.database()->Rewrite();
    for (Done<Empty>& waiter : waiting) status.ok() ? waiter(Empty()) : waiter(status);
  });
}

void Compactor::Tick(Clock::Instant now) {
  const StoreState state = store_.view()->state;
  if (!IsPhysicallyCompacted(state)) {
    StartPhysicalCompaction(nullptr);
  } else {
    const MutexLock lock(mutex_);
    if (!compacting_) MaybeReclaimSpace(state.log_bytes);
  }

  const std::optional<Revision> compact_revision = retention_.Poll(now, state.revision);
  if (!compact_revision || *compact_revision <= state.compacted) return;
  // If this fails, the next compaction removes the same history.
  Compact(InternalCaller(), {*compact_revision},
          [this, compact_revision](const absl::StatusOr<Revision>& compacted) {
            if (!compacted.ok()) return;
            Log(options_, LogLevel::kInfo,
                "compacted history before revision " + std::to_string(compact_revision->value));
          });
}

void Compactor::StartPhysicalCompaction(Done<Revision> done) {
  {
    const MutexLock lock(mutex_);
    if (done) waiting_.push_back(std::move(done));
    if (std::exchange(compacting_, true)) return;
  }
  SubmitStep();
}

void Compactor::SubmitStep() {
  dispatcher_.WriteInternal(
      [](Batch& batch) -> absl::StatusOr<Step> {
        const int64_t before = batch.state().log_bytes;
        SKIFF_ASSIGN(const bool finished, batch.CompactPhysically());
        return Step{finished, before - batch.state().log_bytes, batch.state()};
      },
      [this](const absl::StatusOr<Step>& step) { OnStep(step); });
}

void Compactor::OnStep(const absl::StatusOr<Step>& step) {
  const bool over = !step.ok() || step->finished;
  std::vector<Done<Revision>> waiting;
  {
    const MutexLock lock(mutex_);
    if (step.ok()) {
      dead_bytes_ += step->removed_bytes;
      unflushed_bytes_ += step->removed_bytes;
    }
    if (step.ok() && step->finished) MaybeReclaimSpace(step->state.log_bytes);
    if (over) waiting.swap(waiting_);
    compacting_ = !over;
  }
  if (!over) return SubmitStep();
  for (Done<Revision>& done : waiting) {
    step.ok() ? done(step->state.revision) : done(step.status());
  }
}

void Compactor::MaybeReclaimSpace(int64_t kept_bytes) {
  if (rewriter_.backlog() > 0 || dead_bytes_ < kMinReclaimBytes || !store_.is_writable()) return;
  // RocksDB drops dead entries only as new writes push it to, and there may be none. A rewrite
  // costs what is kept, so waiting until a third is dead keeps its cost in proportion to what was
  // removed. A disk that is nearly full cannot wait.
  if (dead_bytes_ >= kept_bytes / 2 || !store_.HasRoomFor(kShortOfRoomBytes)) {
    unflushed_bytes_ = 0;
    rewriter_.Post([this, dead_bytes = std::exchange(dead_bytes_, 0)] {
      if (store_.database()->Rewrite().ok()) return;
      const MutexLock lock(mutex_);
      dead_bytes_ += dead_bytes;  // It is retried once the store can be written to.
    });
  } else if (unflushed_bytes_ >= kMinReclaimBytes) {
    // Listings step over compaction's deletions for as long as those stay in the memtables.
    unflushed_bytes_ = 0;
    rewriter_.Post([this] { store_.database()->StartFlush(); });
  }
}

void Compactor::Close() {
  store_.database()->StopRewriting();
  rewriter_.Stop();
}

}  // namespace skiff
