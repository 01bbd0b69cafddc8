#pragma once

#include <skiff/node_options.h>
#include <skiff/requests.h>

#include <atomic>
#include <chrono>
#include <random>
#include <vector>

#include "lease/lessor/running_clock.h"
#include "raftless/admission/caller.h"
#include "raftless/background/lease_checkpointer.h"
#include "raftless/exec/alarms.h"
#include "raftless/exec/dispatcher.h"
#include "raftless/util/ticker.h"

namespace skiff {

// Requests for leases, and their expiry. <skiff/kv.h> has the contract, except that here a lease
// that does not exist is no error for KeepAlive() or TimeToLive(), whose replies etcd's clients
// need whole. Any thread may call.
class LeaseRequests {
 public:
  static constexpr std::chrono::seconds kMaxTtl{9'000'000'000};

  struct Listing {
    Revision revision{};
    std::vector<LeaseId> ids{};
  };

  LeaseRequests(Dispatcher& dispatcher, Alarms& alarms, LeaseCheckpointer& checkpointer,
                RunningClock& clock, Ticker& ticker, const NodeOptions& options);

  void Grant(const Caller& caller, std::chrono::seconds ttl, LeaseId id, Done<LeaseResponse> done);
  void Revoke(const Caller& caller, LeaseId id, Done<Revision> done);
  // `ttl` is zero if there is no such lease.
  void KeepAlive(const Caller& caller, LeaseId id, Done<LeaseResponse> done);
  // `granted` is zero if there is no such lease.
  void TimeToLive(const Caller& caller, LeaseId id, bool with_keys, Done<TimeToLiveResponse> done);
  void List(const Caller& caller, Done<Listing> done);

  // Starts revoking the leases that are overdue, and returns how long the next call can wait. Only
  // the ticker may call.
  Clock::Duration Expire();

  Lessor::Stats stats() const { return lessor_.stats(); }

 private:
  absl::Status End(Batch& batch, LeaseId id);
  // False if the lease is not overdue.
  absl::StatusOr<bool> EndIfOverdue(Batch& batch, LeaseId id);
  // For the renewals that the lessor cannot answer by itself.
  void KeepAliveOnDisk(LeaseId id, Done<LeaseResponse> done);

  Dispatcher& dispatcher_;
  Alarms& alarms_;
  LeaseCheckpointer& checkpointer_;
  Lessor& lessor_;
  RunningClock& clock_;
  Ticker& ticker_;
  const NodeOptions& options_;
  std::mt19937_64 random_;            // Only writes use it, and they run one at a time.
  std::atomic<size_t> expiring_ = 0;  // Revokes that Expire() has under way.
};

}  // namespace skiff
