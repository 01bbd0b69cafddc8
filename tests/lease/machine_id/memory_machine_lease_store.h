#pragma once

#include <skiff/clock.h>
#include <skiff/machine_lease_store.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "lease/machine_id/machine_limits.h"
#include "store/base/status_macros.h"

namespace skiff {

// The store's contract in its plainest form: one lock, no indexes.
class MemoryMachineLeaseStore : public MachineLeaseStore {
 public:
  explicit MemoryMachineLeaseStore(const Clock& clock) : clock_(clock), epoch_(clock.WallTime()) {}

  absl::StatusOr<Timestamp> ServerTime() override { return Now(); }

  Written Find(std::string_view name_space, std::string_view instance) override {
    SKIFF_TRY(CheckMachineName("namespace", name_space));
    SKIFF_TRY(CheckMachineName("instance", instance));
    const std::lock_guard lock(mutex_);
    return Own(std::string(name_space), instance);
  }

  absl::StatusOr<std::vector<MachineLease>> List(std::string_view name_space, int32_t first_id,
                                                 int limit) override {
    const std::lock_guard lock(mutex_);
    std::vector<MachineLease> page;
    for (const MachineLease& record : records_[std::string(name_space)]) {
      if (record.machine_id >= first_id && std::ssize(page) < limit) page.push_back(record);
    }
    return page;
  }

  absl::StatusOr<std::string> NextNamespace(std::string_view after) override {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, records] : records_) {
      if (name > after && !records.empty()) return name;
    }
    return "";
  }

  Written ClaimReleased(const MachineClaim& claim) override {
    return ClaimOldest(claim, [](const MachineLease& record) { return record.released_at; });
  }

  Written ClaimNew(const MachineClaim& claim) override {
    const std::lock_guard lock(mutex_);
    if (Own(claim.name_space, claim.instance.name)) return absl::AbortedError("has an id");
    std::vector<MachineLease>& records = records_[claim.name_space];
    const auto next = static_cast<int32_t>(records.size());
    if (next >= IdCount(claim)) return std::nullopt;
    records.push_back({.name_space = claim.name_space, .machine_id = next});
    return Assign(records.back(), claim.instance, claim.reserved_until);
  }

  Written ClaimExpired(const MachineClaim& claim, Timestamp cutoff) override {
    return ClaimOldest(claim, [&](const MachineLease& record) {
      const bool expired = !record.released_at && record.renewed_at <= cutoff;
      return expired ? std::optional(record.renewed_at) : std::nullopt;
    });
  }

  Written ClaimOwn(const MachineLease& lease, bool stable, Timestamp reserved_until) override {
    const std::lock_guard lock(mutex_);
    MachineLease* record = Current(lease);
    if (!record) return std::nullopt;
    return Assign(*record, {record->instance.name, stable}, reserved_until);
  }

  Written Renew(const MachineLease& lease, Timestamp reserved_until) override {
    SKIFF_TRY(CheckMachineTime("reservation", reserved_until));
    const std::lock_guard lock(mutex_);
    MachineLease* record = Current(lease);
    if (!record || record->released_at) return std::nullopt;
    record->renewed_at = Now();
    record->reserved_until = std::max(record->reserved_until, reserved_until);
    return Stamp(*record);
  }

  Written Release(const MachineLease& lease, std::optional<Timestamp> watermark) override {
    SKIFF_TRY(CheckMachineTime("watermark", watermark.value_or(Now())));
    const std::lock_guard lock(mutex_);
    MachineLease* record = Current(lease);
    if (!record || record->released_at) return std::nullopt;
    record->watermark = std::max(record->watermark, watermark.value_or(Now()));
    if (watermark) record->reserved_until = {};
    record->released_at = Now();
    return Stamp(*record);
  }

  Written Evict(const MachineLease& lease) override {
    const std::lock_guard lock(mutex_);
    MachineLease* record = Current(lease);
    if (!record) return std::nullopt;
    record->instance.stable = false;
    record->released_at = Now();
    return Stamp(*record);
  }

 private:
  static bool HasOwner(const MachineLease& r) { return !r.released_at || r.instance.stable; }

  Timestamp Now() const {
    return epoch_ + std::chrono::floor<std::chrono::milliseconds>(clock_.Now() - started_);
  }

  std::optional<MachineLease> Own(const std::string& name_space, std::string_view instance) {
    for (const MachineLease& record : records_[name_space]) {
      if (record.instance.name == instance && HasOwner(record)) return record;
    }
    return std::nullopt;
  }

  MachineLease* Current(const MachineLease& lease) {
    for (MachineLease& record : records_[lease.name_space]) {
      if (record.version == lease.version && HasOwner(record)) return &record;
    }
    return nullptr;
  }

  // `free_since` gives a time for each record that may be claimed.
  template <typename FreeSince>
  Written ClaimOldest(const MachineClaim& claim, const FreeSince& free_since) {
    const std::lock_guard lock(mutex_);
    if (Own(claim.name_space, claim.instance.name)) return absl::AbortedError("has an id");
    MachineLease* oldest = nullptr;
    for (MachineLease& record : records_[claim.name_space]) {
      if (record.machine_id >= IdCount(claim) || record.instance.stable) continue;
      if (!free_since(record)) continue;
      if (!oldest || free_since(record) < free_since(*oldest)) oldest = &record;
    }
    if (!oldest) return std::nullopt;
    return Assign(*oldest, claim.instance, claim.reserved_until);
  }

  MachineLease Assign(MachineLease& record, const InstanceId& instance, Timestamp reserved_until) {
    record.watermark = std::max({record.watermark, record.renewed_at, record.reserved_until});
    record.instance = instance;
    record.renewed_at = Now();
    record.reserved_until = reserved_until;
    record.released_at.reset();
    return Stamp(record);
  }

  MachineLease Stamp(MachineLease& record) {
    record.version = ++last_version_;
    return record;
  }

  const Clock& clock_;
  const Timestamp epoch_;
  const Clock::Instant started_ = clock_.Now();
  std::mutex mutex_;
  std::map<std::string, std::vector<MachineLease>> records_;
  int64_t last_version_ = 0;
};

}  // namespace skiff
