#pragma once

#include <absl/status/statusor.h>
#include <skiff/machine_lease_store.h>

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

namespace skiff {

// Gives each instance in a namespace a small number that no other has, such as the machine id of a
// snowflake generator.
//
//   auto store = skiff::NewMachineLeaseStore(kv);
//   skiff::MachineLeaseManager manager(*store);
//   absl::StatusOr<skiff::MachineLease> lease = manager.Acquire("orders", {"web-1"}, 10, 30s);
//
// Every time comes from the store, except the two that a holder reads from its own clock: the
// watermark it releases with, and `reserved_until`, past which it promises to use no timestamp. The
// next owner waits for its clock to pass them, so a clock that runs ahead is safe, but slow.
//
// Any thread may call. <skiff/machine_lease_store.h> gives the limits on arguments.
class MachineLeaseManager {
 public:
  // Pass this as `safe_guard` to treat no lease as expired.
  static constexpr std::chrono::milliseconds kForever = std::chrono::milliseconds::max();

  // `store` must outlive the manager.
  explicit MachineLeaseManager(MachineLeaseStore& store) : store_(&store) {}

  MachineLeaseStore& store() const { return *store_; }

  // Takes an id below 2^machine_bits: the instance's own, else a released one, else a new one, and
  // only then one that has not been renewed for `safe_guard`, which must be positive. A stable
  // instance never takes an expired id, and its own never expires. If the instance's own id is out
  // of range, it is given up. Fails with Error::kMachineIdOverflow only if no id is free.
  absl::StatusOr<MachineLease> Acquire(std::string_view name_space, const InstanceId& instance,
                                       int machine_bits, std::chrono::milliseconds safe_guard,
                                       Timestamp reserved_until = {});

  // Takes back the lease the instance holds, as after a restart, so that earlier copies of it can
  // no longer be renewed. Returns nothing if the lease was released or taken over.
  absl::StatusOr<std::optional<MachineLease>> Reclaim(std::string_view name_space,
                                                      std::string_view instance,
                                                      Timestamp reserved_until = {});

  // Returns the lease to use from now on, or nothing if it was taken over.
  absl::StatusOr<std::optional<MachineLease>> Renew(const MachineLease& lease,
                                                    Timestamp reserved_until = {});

  // `watermark` is the last timestamp the holder used. False if the lease was taken over.
  absl::StatusOr<bool> Release(const MachineLease& lease, Timestamp watermark);

  // Frees the id of a retired instance, stable or not. Returns the freed record, if there was one.
  absl::StatusOr<std::optional<MachineLease>> Evict(std::string_view name_space,
                                                    std::string_view instance);

  // The lease the instance holds, if any. Changes nothing.
  absl::StatusOr<std::optional<MachineLease>> Find(std::string_view name_space,
                                                   std::string_view instance);

  // Every record in order of id, released ones too. A long list is not read at a single moment.
  absl::StatusOr<std::vector<MachineLease>> List(std::string_view name_space);

 private:
  MachineLeaseStore* store_;
};

}  // namespace skiff
