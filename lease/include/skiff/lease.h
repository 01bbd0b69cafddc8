#pragma once

#include <absl/status/statusor.h>
#include <skiff/clock.h>
#include <skiff/types.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// A renewable time to live, and the keys that depend on it. It lives in memory and deletes nothing:
// its owner revokes the attached keys once it has expired. For a durable lease whose keys are
// revoked for you, see Kv::Grant(). Any thread may call.
class Lease {
  struct State;

 public:
  // A read-only view that follows later changes. It must not outlive its lease.
  class Keys {
   public:
    bool contains(std::string_view key) const;
    size_t size() const;
    bool empty() const { return size() == 0; }
    // The keys at this instant, in order.
    std::vector<std::string> ToVector() const;

   private:
    friend class Lease;
    explicit Keys(const State& state) : state_(&state) {}

    const State* state_;
  };

  // Starts the countdown. Fails with kInvalidArgument unless `id` and `ttl` are positive. `clock`
  // must outlive the lease.
  static absl::StatusOr<std::unique_ptr<Lease>> Create(LeaseId id, std::chrono::seconds ttl,
                                                       const Clock& clock = Clock::System());
  ~Lease();

  LeaseId id() const;
  std::chrono::seconds ttl() const;

  // Whether more than the TTL has passed since the last renewal, by the monotonic clock.
  bool IsExpired() const;
  // Rounded down, and zero once expired.
  std::chrono::seconds RemainingTtl() const;
  // Restarts the countdown with the original TTL, even if it had run out.
  void Renew();

  // Calendar times, for display. They play no part in expiry.
  Timestamp created_at() const;
  Timestamp last_renewed_at() const;

  // A key may be attached to several leases.
  void AttachKey(std::string key);
  void AttachKey(std::nullptr_t) = delete;
  // Does nothing if the key is not attached.
  void DetachKey(std::string_view key);
  void DetachKey(std::nullptr_t) {}
  Keys attached_keys() const { return Keys(*state_); }

 private:
  explicit Lease(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace skiff
