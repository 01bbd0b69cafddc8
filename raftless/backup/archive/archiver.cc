#include "raftless/backup/archive/archiver.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "lease/waiting.h"
#include "raftless/backup/archive/attach.h"
#include "raftless/requests/server_time.h"
#include "raftless/util/log.h"
#include "store/base/crc32c.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLongestBackoff{5000};
constexpr std::chrono::seconds kLongestClose{5};
constexpr std::chrono::minutes kCheckInterval{1};

// The log hears of a lag that exceeds the interval by this much.
constexpr std::chrono::seconds kToleratedLag{10};
constexpr std::chrono::minutes kLagWarningInterval{1};

// A base is due when the segments since the last would cost twice as much to restore as a new one.
// Fetching a segment counts as this many bytes, and a small store waits for the least cost.
constexpr int64_t kSegmentCost = 64 << 10;
constexpr int64_t kLeastReplayCost = 256 << 20;
constexpr std::chrono::hours kLongestBaseAge{24};

}  // namespace

std::string Archiver::FlagFor(const ObjectStore& objects) {
  return absl::StrFormat("ARCHIVE-%08x", Crc32c().Add(objects.location()).Finish());
}

Archiver::Archiver(Store& store, std::shared_ptr<ObjectStore> objects, const NodeOptions& options)
    : store_(store),
      options_(options),
      clock_(ClockOrSystem(options.clock)),
      archive_(std::move(objects)),
      queue_(store, clock_),
      sending_("backup", options, clock_, Backoff(kLongestBackoff)),
      bases_(archive_, queue_, options, Backoff(kLongestBackoff)),
      known_(queue_.state().newest),
      next_lag_warning_(clock_.Now() + kToleratedLag) {}

absl::StatusOr<std::unique_ptr<Archiver>> Archiver::Start(Store& store,
                                                          std::shared_ptr<ObjectStore> objects,
                                                          const NodeOptions& options) {
  // A store gets its timeline's id with its first commit.
  if (store.view()->state.timeline == 0) {
    Batch batch = store.NewBatch();
    batch.Advance(batch.revision());
    SKIFF_TRY(store.Commit(std::move(batch)));
  }
  const std::string flag = FlagFor(*objects);
  std::unique_ptr<Archiver> archiver(new Archiver(store, std::move(objects), options));
  if (absl::Status attached = archiver->AttachToArchive(); !attached.ok()) {
    if (!IsTransient(attached) || !store.directory().HasFlag(flag)) return attached;
    archiver->sending_.Report(attached);
  }
  store.Observe([&queue = archiver->queue_](const SealedBatch& batch) { queue.Add(batch); });
  archiver->ticker_.Start([self = archiver.get()] { return self->Tick(); }, "skiff-backup");
  return archiver;
}

absl::Status Archiver::AttachToArchive() {
  const std::string flag = FlagFor(archive_.objects());
  const absl::StatusOr<ArchivePlace> attached =
      Attach(archive_, store_, known_, [this](const std::string& message) {
        Log(options_, LogLevel::kWarning, "the archive is damaged", {{"error", message}});
      });
  if (absl::IsAborted(attached.status())) {
    store_.Fence();
    bases_.Interrupt();
    // Without the flag, the next start does not go ahead while the archive cannot be reached.
    store_.directory().ClearFlag(flag).IgnoreError();
  }
  SKIFF_TRY(attached);
  store_.directory().SetFlag(flag).IgnoreError();  // A full disk must not stop the backup.

  Cursor cursor{.timeline = attached->timeline,
                .segment = attached->last_segment,
                .checked_at = clock_.Now()};
  bases_.Resume(cursor.timeline, cursor.segment, attached->base);
  if (attached->base) {
    cursor.run = attached->base->run;
    for (const Archive::Listed& listed : attached->since_base) {
      cursor.replay_cost += kSegmentCost + listed.bytes;
    }
    queue_.MarkBased();
  } else {
    queue_.Break();
  }
  cursor_ = cursor;
  timeline_ = cursor.timeline.number;
  sent_commit_ = known_.commit;
  Log(options_, LogLevel::kInfo, "backing up",
      {{"archive", archive_.location()}, {"timeline", cursor.timeline.number}});
  return absl::OkStatus();
}

void Archiver::Detach() {
  cursor_.reset();
  unsent_.reset();
  queue_.Break();
}

Clock::Duration Archiver::Tick() {
  if (!store_.CheckNotFenced().ok()) return Clock::Duration::max();
  if (sending_.IsDue() || (is_closing_ && !std::exchange(has_tried_to_close_, true))) {
    const absl::Status status = Step();
    if (stopped_) return Clock::Duration::max();
    if (absl::IsAborted(status)) {
      Log(options_, LogLevel::kError, "this node is fenced, and takes no more writes",
          {{"error", status.message()}});
      return Clock::Duration::max();
    }
    if (!status.ok()) sending_.Report(status);
    if (status.ok() && (!cursor_ || queue_.state().has_pieces)) return {};
  }
  if (is_closing_) return milliseconds(1);
  // A commit waits for at most an eighth of the interval after it has become due.
  return PollInterval(clock_, clock_.Now() + std::min(options_.backup.interval / 8, kRetryPause));
}

absl::Status Archiver::Step() {
  if (!cursor_) {
    SKIFF_TRY(AttachToArchive());
    // The next write will show whether it works, unless there is nothing to write.
    if (queue_.state().lag_since == CommitQueue::kNever) sending_.Report(absl::OkStatus());
    return absl::OkStatus();
  }
  MaybeCut(*cursor_);
  if (!queue_.state().has_pieces) return absl::OkStatus();
  absl::Status status = Send(*cursor_);
  if (status.ok()) status = CheckBase(*cursor_);
  if (status.ok()) sending_.Report(status);
  if (!absl::IsAlreadyExists(status) && !absl::IsDataLoss(status)) return status;

  // This is how a fence is found. Attaching again tells it from other causes.
  Detach();
  SKIFF_TRY(AttachToArchive());
  return status;
}

void Archiver::MaybeCut(const Cursor& cursor) {
  const CommitQueue::State queue = queue_.state();
  const BaseKeeper::State bases = bases_.state();
  // The rest of the interval is for sending.
  const Clock::Instant due_before = clock_.Now() - options_.backup.interval * 5 / 8;
  const bool is_due =
      queue.open_since <= due_before || (is_closing_ && queue.newest.commit != sent_commit_);

  if (bases.is_ready && !queue.has_view) {
    // A new run waits for the old one's pieces, or it would find the queue still full.
    if (queue.is_broken) return queue.has_pieces ? void() : queue_.CutForBase();
    const bool has_base = bases.newest && bases.newest->run == cursor.run;
    const bool has_changes = is_due || queue.has_pieces;
    if (!has_base) return queue_.CutForBase();
    // A base that was given up is still due, and only its success ends the report of a failure.
    const bool is_wanted =
        bases.writing.failing || (has_changes && IsBaseDue(cursor, *bases.newest));
    if (is_wanted && !is_closing_) return queue_.CutForBase();
  }
  if (is_due && !queue.has_pieces) queue_.Cut();
}

bool Archiver::IsBaseDue(const Cursor& cursor, const Base& newest) const {
  // Nothing can be removed from the archive until there is a newer base.
  const milliseconds age = std::min<milliseconds>(options_.backup.retention / 2, kLongestBaseAge);
  return cursor.replay_cost > std::max(2 * newest.row_bytes, kLeastReplayCost) ||
         clock_.WallTime() - newest.point.time > age;
}

absl::Status Archiver::Send(Cursor& cursor) {
  const CommitQueue::Piece& piece = queue_.front();
  const int64_t number = cursor.segment + 1;
  const int64_t run = piece.starts_run ? number : cursor.run;
  if (!unsent_) {
    const std::optional<Base> base = bases_.state().newest;
    SKIFF_ASSIGN(const ServerTime::Saved time, ServerTime::Load(store_));
    const Segment segment{.number = number,
                          .run = run,
                          .base = base ? base->number : 0,
                          .last = piece.last,
                          .revision_time = piece.revision_time,
                          .server_time = std::max(time.ceiling, clock_.WallTime())};
    unsent_ = Encode(cursor.timeline, segment, piece.commits);
  }
  SKIFF_TRY(archive_.Write(*unsent_));

  sent_bytes_.Add(std::ssize(std::exchange(unsent_, std::nullopt)->bytes));
  if (piece.starts_run && number > 1) {
    gaps_.Add();
    Log(options_, LogLevel::kWarning, "the archive has a gap, and a new base will follow it",
        {{"revision", piece.last.revision.value}});
  }
  cursor.segment = number;
  cursor.run = run;
  cursor.replay_cost += kSegmentCost + std::ssize(piece.commits);
  known_ = piece.last;
  std::shared_ptr<PinnedView> view = piece.view;
  queue_.Pop();
  sent_commit_ = known_.commit;
  if (view != nullptr) {
    cursor.replay_cost = 0;
    bases_.Begin({cursor.timeline, number, run, known_}, std::move(view));
  }
  return absl::OkStatus();
}

// If someone has emptied the archive, segments would go on arriving and be of no use.
absl::Status Archiver::CheckBase(Cursor& cursor) {
  if (clock_.Now() - cursor.checked_at < kCheckInterval) return absl::OkStatus();
  cursor.checked_at = clock_.Now();
  const std::optional<Base> base = bases_.state().newest;
  if (!base) return absl::OkStatus();
  absl::Status read = archive_.ReadBase(cursor.timeline.number, base->number).status();
  // A newer base may have been finished meanwhile, and this one pruned.
  const bool is_lost = absl::IsDataLoss(read) && bases_.state().newest->number == base->number;
  if (!is_lost) return absl::OkStatus();
  // Without its record, the timeline could not be told from a stranger's.
  archive_.Write(Encode(cursor.timeline)).IgnoreError();
  return read;
}

bool Archiver::IsCatchingUp() const {
  const CommitQueue::State queue = queue_.state();
  if (queue.has_pieces || (!queue.is_broken && queue.newest.commit != sent_commit_)) return true;
  return queue.lag_since != CommitQueue::kNever && !bases_.state().writing.failing;
}

void Archiver::Close() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestClose;
  const int64_t failures = sending_.stats().failures;
  is_closing_ = true;
  ticker_.Wake();
  while (IsCatchingUp() && sending_.stats().failures == failures && store_.CheckNotFenced().ok() &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(milliseconds(1));
  }
  Stop();
  if (queue_.state().lag_since != CommitQueue::kNever) {
    Log(options_, LogLevel::kWarning, "stopping before the archive has caught up");
  }
}

void Archiver::Stop() {
  if (stopped_.exchange(true)) return;
  bases_.Interrupt();
  archive_.objects().Cancel();
  ticker_.Stop();
  bases_.Stop();
}

void Archiver::LogLag() {
  const Clock::Instant now = clock_.Now();
  const CommitQueue::State queue = queue_.state();
  if (queue.lag_since > now - options_.backup.interval - kToleratedLag) {
    if (std::exchange(has_warned_of_lag_, false)) {
      Log(options_, LogLevel::kInfo, "the archive has caught up");
    }
    return;
  }
  if (now < next_lag_warning_ || !store_.CheckNotFenced().ok()) return;
  next_lag_warning_ = now + kLagWarningInterval;
  has_warned_of_lag_ = true;
  LogFields fields = {{"queued_bytes", queue.bytes}};
  if (queue.lag_since != CommitQueue::kUnknown) {
    fields.emplace_back("lag_ms", std::chrono::floor<milliseconds>(now - queue.lag_since).count());
  }
  Log(options_, LogLevel::kWarning, "the archive is behind", fields);
}

BackupStats Archiver::stats() const {
  const CommitQueue::State queue = queue_.state();
  const BaseKeeper::State bases = bases_.state();
  BackupStats stats{.location = archive_.location(),
                    .timeline = timeline_,
                    .queued_bytes = queue.bytes,
                    .sent_bytes = sent_bytes_.value() + bases.sent_bytes,
                    .bases = bases.written,
                    .gaps = gaps_.value()};
  if (queue.lag_since != CommitQueue::kUnknown) {
    const Clock::Instant now = clock_.Now();
    stats.lag = now - std::min(now, queue.lag_since);
  }
  absl::Status fault = store_.CheckNotFenced();
  stats.is_fenced = !fault.ok();
  for (const BackgroundTask::Stats& task : {sending_.stats(), bases.writing, bases.pruning}) {
    stats.failures += task.failures;
    fault.Update(task.fault);
    if (task.failing) fault.Update(absl::UnavailableError("the archive's disk is full"));
  }
  stats.error = std::string(fault.message());
  return stats;
}

}  // namespace skiff
