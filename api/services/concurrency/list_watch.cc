#include "api/services/concurrency/list_watch.h"

namespace skiff {

void Follower::Next(Done<Update> done) {
  done_ = std::move(done);
  Resume([this] { Advance(); })();
}

void Follower::Advance() {
  if (busy_ || done_ == nullptr) return;
  if (watch_ == nullptr) return Read();
  while (true) {
    absl::StatusOr<std::optional<Notice>> taken = watch_->Take();
    if (!taken.ok()) return Deliver(taken.status());
    std::optional<Notice>& notice = *taken;
    if (!notice) break;
    if (notice->kind == Notice::Kind::kRefused) return Deliver(notice->error);
    if (notice->kind == Notice::Kind::kCompacted) return Read();
    if (notice->kind == Notice::Kind::kEvents) {
      return Deliver(Update{.revision = notice->revision, .events = std::move(notice->events)});
    }
  }
  if (watch_->is_behind()) CatchUp();
}

void Follower::Read() {
  busy_ = true;
  engine_.keys().Range(caller_, read_, Resume([this](absl::StatusOr<RangeResponse> found) {
                         found.ok() ? Watch(*std::move(found)) : Deliver(found.status());
                       }));
  caller_.patient = true;
}

void Follower::Watch(RangeResponse found) {
  watch_ = engine_.watches().Open([advance = Resume([this] { Advance(); })] {
    auto one_shot = advance;
    one_shot();
  });
  WatchRequest changes{.keys = read_.keys, .start_revision = found.revision + 1};
  Update first{.revision = found.revision, .kvs = std::move(found.kvs)};
  engine_.watches().Create(
      caller_, watch_, std::move(changes), /*id=*/0,
      Resume([this, first = std::move(first)](const absl::StatusOr<Nothing>& created) mutable {
        created.ok() ? Deliver(std::move(first)) : Deliver(created.status());
      }));
}

void Follower::CatchUp() {
  busy_ = true;
  engine_.watches().CatchUp(caller_, watch_, Resume([this](const absl::StatusOr<Nothing>& step) {
                              if (!step.ok()) return Deliver(step.status());
                              busy_ = false;
                              Advance();
                            }));
}

void Follower::Deliver(absl::StatusOr<Update> update) {
  busy_ = false;
  std::exchange(done_, nullptr)(std::move(update));
}

}  // namespace skiff
