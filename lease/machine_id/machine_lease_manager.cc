#include <skiff/machine_lease_manager.h>

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <limits>
#include <random>
#include <thread>
#include <utility>

#include "lease/machine_id/machine_limits.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using Written = MachineLeaseStore::Written;

constexpr int kListPageSize = 1000;

absl::Status LostRace() { return absl::AbortedError("the record changed"); }

// For a write that was based on a record just read, where an empty result means a lost race.
Written MustApply(Written written) { return written.ok() && !*written ? LostRace() : written; }

// A race is lost only when another caller wins it, so there is no limit on attempts. The random
// pause spreads out callers that want the same id.
template <typename Attempt>
Written RetryLostRaces(const Attempt& attempt) {
  constexpr microseconds kLongestPause = milliseconds(100);
  for (microseconds pause(500);; pause = std::min(2 * pause, kLongestPause)) {
    Written written = attempt();
    if (!absl::IsAborted(written.status())) return written;
    std::this_thread::sleep_for(microseconds(std::random_device()() % pause.count()));
  }
}

Written TryAcquire(MachineLeaseStore& store, const MachineClaim& claim, milliseconds safe_guard) {
  SKIFF_ASSIGN(std::optional<MachineLease> lease,
               store.Find(claim.name_space, claim.instance.name));
  if (lease && lease->machine_id < IdCount(claim)) {
    return MustApply(store.ClaimOwn(*lease, claim.instance.stable, claim.reserved_until));
  }
  if (lease) SKIFF_TRY(MustApply(store.Evict(*lease)));

  SKIFF_ASSIGN(lease, store.ClaimReleased(claim));
  if (lease) return lease;
  SKIFF_ASSIGN(lease, store.ClaimNew(claim));
  if (lease) return lease;
  if (!claim.instance.stable && safe_guard != MachineLeaseManager::kForever) {
    SKIFF_ASSIGN(const Timestamp now, store.ServerTime());
    if (safe_guard <= now.time_since_epoch()) {
      SKIFF_ASSIGN(lease, store.ClaimExpired(claim, now - safe_guard));
      if (lease) return lease;
    }
  }
  // New ids and those expired by the cutoff only grow fewer, but one may have been released
  // meanwhile. If not, then at this moment none is free.
  return store.ClaimReleased(claim);
}

}  // namespace

absl::StatusOr<MachineLease> MachineLeaseManager::Acquire(std::string_view name_space,
                                                          const InstanceId& instance,
                                                          int machine_bits, milliseconds safe_guard,
                                                          Timestamp reserved_until) {
  const MachineClaim claim{std::string(name_space), instance, machine_bits, reserved_until};
  SKIFF_TRY(CheckMachineClaim(claim));
  if (safe_guard <= milliseconds::zero()) {
    return absl::InvalidArgumentError("the safe guard must be at least a millisecond");
  }
  SKIFF_ASSIGN(std::optional<MachineLease> lease,
               RetryLostRaces([&] { return TryAcquire(*store_, claim, safe_guard); }));
  if (lease) return *std::move(lease);
  return MakeError(Error::kMachineIdOverflow, absl::StrCat("all ", IdCount(claim), " ids of \"",
                                                           claim.name_space, "\" are taken"));
}

Written MachineLeaseManager::Reclaim(std::string_view name_space, std::string_view instance,
                                     Timestamp reserved_until) {
  SKIFF_TRY(CheckMachineTime("reservation", reserved_until));
  return RetryLostRaces([&]() -> Written {
    SKIFF_ASSIGN(const std::optional<MachineLease> held, Find(name_space, instance));
    if (!held) return std::nullopt;
    return MustApply(store_->ClaimOwn(*held, held->instance.stable, reserved_until));
  });
}

Written MachineLeaseManager::Renew(const MachineLease& lease, Timestamp reserved_until) {
  return store_->Renew(lease, reserved_until);
}

absl::StatusOr<bool> MachineLeaseManager::Release(const MachineLease& lease, Timestamp watermark) {
  SKIFF_ASSIGN(const std::optional<MachineLease> released, store_->Release(lease, watermark));
  return released.has_value();
}

Written MachineLeaseManager::Evict(std::string_view name_space, std::string_view instance) {
  return RetryLostRaces([&]() -> Written {
    SKIFF_ASSIGN(const std::optional<MachineLease> own, store_->Find(name_space, instance));
    if (!own) return std::nullopt;
    return MustApply(store_->Evict(*own));
  });
}

absl::StatusOr<std::optional<MachineLease>> MachineLeaseManager::Find(std::string_view name_space,
                                                                      std::string_view instance) {
  SKIFF_ASSIGN(std::optional<MachineLease> own, store_->Find(name_space, instance));
  if (own && own->released_at) return std::nullopt;
  return own;
}

absl::StatusOr<std::vector<MachineLease>> MachineLeaseManager::List(std::string_view name_space) {
  std::vector<MachineLease> all;
  for (int32_t first_id = 0;; first_id = all.back().machine_id + 1) {
    SKIFF_ASSIGN(std::vector<MachineLease> page, store_->List(name_space, first_id, kListPageSize));
    std::ranges::move(page, std::back_inserter(all));
    if (page.size() < kListPageSize) return all;
    if (all.back().machine_id == std::numeric_limits<int32_t>::max()) return all;
  }
}

}  // namespace skiff
