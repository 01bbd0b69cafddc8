#include <absl/strings/str_cat.h>
#include <skiff/lease.h>

#include <functional>
#include <set>
#include <utility>

#include "lease/countdown.h"
#include "store/base/mutex.h"

namespace skiff {

struct Lease::State {
  State(LeaseId id, std::chrono::seconds ttl, const Clock& clock)
      : id(id),
        clock(clock),
        created_at(clock.WallTime()),
        countdown(ttl, clock.Now()),
        last_renewed_at(created_at) {}

  const LeaseId id;
  const Clock& clock;
  const Timestamp created_at;

  mutable Mutex mutex;
  Countdown countdown ABSL_GUARDED_BY(mutex);
  Timestamp last_renewed_at ABSL_GUARDED_BY(mutex);
  std::set<std::string, std::less<>> keys ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<std::unique_ptr<Lease>> Lease::Create(LeaseId id, std::chrono::seconds ttl,
                                                     const Clock& clock) {
  if (id.value <= 0) {
    return absl::InvalidArgumentError(absl::StrCat("lease id must be positive, not ", id.value));
  }
  if (ttl.count() <= 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("lease TTL must be positive, not ", ttl.count(), " seconds"));
  }
  return std::unique_ptr<Lease>(new Lease(std::make_unique<State>(id, ttl, clock)));
}

Lease::Lease(std::unique_ptr<State> state) : state_(std::move(state)) {}

Lease::~Lease() = default;

LeaseId Lease::id() const { return state_->id; }

std::chrono::seconds Lease::ttl() const {
  MutexLock lock(state_->mutex);
  return state_->countdown.ttl();
}

bool Lease::IsExpired() const {
  MutexLock lock(state_->mutex);
  return state_->countdown.Expired(state_->clock.Now());
}

std::chrono::seconds Lease::RemainingTtl() const {
  MutexLock lock(state_->mutex);
  return state_->countdown.Remaining(state_->clock.Now());
}

void Lease::Renew() {
  // The clock is read under the lock, so that a slow renewal cannot undo a later one.
  MutexLock lock(state_->mutex);
  state_->countdown.Renew(state_->clock.Now());
  state_->last_renewed_at = state_->clock.WallTime();
}

Timestamp Lease::created_at() const { return state_->created_at; }

Timestamp Lease::last_renewed_at() const {
  MutexLock lock(state_->mutex);
  return state_->last_renewed_at;
}

void Lease::AttachKey(std::string key) {
  MutexLock lock(state_->mutex);
  state_->keys.insert(std::move(key));
}

void Lease::DetachKey(std::string_view key) {
  MutexLock lock(state_->mutex);
  if (const auto found = state_->keys.find(key); found != state_->keys.end()) {
    state_->keys.erase(found);
  }
}

bool Lease::Keys::contains(std::string_view key) const {
  MutexLock lock(state_->mutex);
  return state_->keys.contains(key);
}

size_t Lease::Keys::size() const {
  MutexLock lock(state_->mutex);
  return state_->keys.size();
}

std::vector<std::string> Lease::Keys::ToVector() const {
  MutexLock lock(state_->mutex);
  return {state_->keys.begin(), state_->keys.end()};
}

}  // namespace skiff
