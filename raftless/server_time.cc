#include "raftless/server_time.h"

#include <algorithm>
#include <utility>

#include "raftless/saved_number.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

using std::chrono::milliseconds;

constexpr char kCeilingRecord[] = "time-ceiling";

// One write buys this much time. It is also how far ahead a crash can put the next start.
constexpr milliseconds kHeadroom{1000};

}  // namespace

absl::StatusOr<Timestamp> ServerTime::LoadCeiling(const Store& store) {
  const std::shared_ptr<const View> view = store.view();
  Reader reader = view->reader();
  SKIFF_ASSIGN(const int64_t ceiling, LoadNumber(reader, kCeilingRecord));
  return Timestamp(milliseconds(ceiling));
}

ServerTime::ServerTime(Pipeline& pipeline, const Clock& clock, Timestamp ceiling)
    : pipeline_(pipeline),
      clock_(clock),
      started_(clock.Now()),
      time_at_start_(std::max(clock.WallTime(), ceiling)),
      ceiling_(ceiling) {}

Timestamp ServerTime::Now() const {
  return time_at_start_ + std::chrono::floor<milliseconds>(clock_.Now() - started_);
}

void ServerTime::Tell(const Caller& caller, Done<TimeResponse> done) {
  const Timestamp now = Now();
  if (now <= ceiling_.load()) {
    return pipeline_.Read(
        pipeline_.gate().ForAnyUser(caller), {Lane::kLiveness},
        [now](Reader&) -> absl::StatusOr<TimeResponse> { return TimeResponse{now}; },
        std::move(done));
  }
  pipeline_.Write(
      pipeline_.gate().ForAnyUser(caller), {Lane::kLiveness},
      [this](Batch& batch) -> absl::StatusOr<Timestamp> {
        // Read afresh, so that ceilings rise in the order in which they are written.
        const Timestamp ceiling = Now() + kHeadroom;
        SaveNumber(batch, kCeilingRecord, ceiling.time_since_epoch().count());
        return ceiling;
      },
      [this, done = std::move(done)](const absl::StatusOr<Timestamp>& ceiling) mutable {
        if (!ceiling.ok()) return done(ceiling.status());
        ceiling_ = *ceiling;
        done(TimeResponse{*ceiling - kHeadroom});
      });
}

absl::Status ServerTime::Save(Store& store) const {
  const Timestamp now = Now();
  if (now >= ceiling_.load()) return absl::OkStatus();
  Batch batch = store.NewBatch();
  SaveNumber(batch, kCeilingRecord, now.time_since_epoch().count());
  return store.Commit(std::move(batch));
}

}  // namespace skiff
