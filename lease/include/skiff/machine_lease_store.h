#pragma once

#include <absl/status/statusor.h>
#include <skiff/kv.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// A process that needs a machine id. Within a namespace, the name alone tells instances apart.
struct InstanceId {
  std::string name{};
  // The name outlives the process, as a StatefulSet pod's does, so its id is kept for it.
  bool stable = false;

  friend bool operator==(const InstanceId&, const InstanceId&) = default;
};

// The record of one machine id. It outlives its owner, because the next one needs the watermark.
struct MachineLease {
  std::string name_space{};
  InstanceId instance{};  // The owner, or the last one.
  int32_t machine_id = 0;
  Timestamp watermark{};       // The owner may use only timestamps after this. It never falls.
  Timestamp renewed_at{};      // Server time.
  Timestamp reserved_until{};  // The owner promised to use no timestamp after this. Zero for none.
  std::optional<Timestamp> released_at{};  // Server time. Empty while the id is held.
  int64_t version = 0;                     // Changes with every write. Versions have no order.

  friend bool operator==(const MachineLease&, const MachineLease&) = default;
};

// A request for any id below 2^machine_bits.
struct MachineClaim {
  std::string name_space{};
  InstanceId instance{};
  int machine_bits = 0;
  Timestamp reserved_until{};
};

// Keeps machine-id records for MachineLeaseManager, which is what most programs call.
//
// Each write is one atomic compare-and-swap, and gives the record a version it never had. Claiming
// a used id raises its watermark to the stored renewed_at and reserved_until. Any thread may call.
//
// Names are 1 to 255 bytes of UTF-8 without control characters, machine_bits is 1 to 31, and times
// lie in the years 1970 to 9999. Anything else fails with kInvalidArgument.
class MachineLeaseStore {
 public:
  // A record as it was written, or nothing if the write did not apply.
  using Written = absl::StatusOr<std::optional<MachineLease>>;

  virtual ~MachineLeaseStore() = default;

  virtual absl::StatusOr<Timestamp> ServerTime() = 0;

  // The instance's own record: one it holds, however old, or one it released while stable.
  virtual absl::StatusOr<std::optional<MachineLease>> Find(std::string_view name_space,
                                                           std::string_view instance) = 0;
  // Up to `limit` records, released ones too, in order of id from `first_id`.
  virtual absl::StatusOr<std::vector<MachineLease>> List(std::string_view name_space,
                                                         int32_t first_id, int limit) = 0;
  // Steps through the namespaces that have records, in an order of the store's choosing. Pass an
  // empty string to get the first. An empty result means that there are no more.
  virtual absl::StatusOr<std::string> NextNamespace(std::string_view after) = 0;

  // These three return nothing if there is no such id in range. They fail with kAborted if they
  // lose a race, or if the instance has a record of its own.
  //
  // Claims an id that was evicted, or released by an instance that is not stable.
  virtual Written ClaimReleased(const MachineClaim& claim) = 0;
  // Claims the lowest id that was never used.
  virtual Written ClaimNew(const MachineClaim& claim) = 0;
  // Claims an id last renewed at or before `cutoff` by an instance that is not stable.
  virtual Written ClaimExpired(const MachineClaim& claim, Timestamp cutoff) = 0;

  // These four return nothing if the stored version is no longer that of `lease`.
  //
  // Claims a record that Find() returned.
  virtual Written ClaimOwn(const MachineLease& lease, bool stable, Timestamp reserved_until) = 0;
  // Advances renewed_at and reserved_until. Returns nothing for a released record.
  virtual Written Renew(const MachineLease& lease, Timestamp reserved_until) = 0;
  // Raises the watermark to the last timestamp the owner used, and drops the reservation. Without
  // `watermark`, it uses the server's time and keeps the reservation. Returns nothing for a
  // released record.
  virtual Written Release(const MachineLease& lease, std::optional<Timestamp> watermark) = 0;
  // Frees the id for anyone, even if its owner is stable. The watermark and reservation stay.
  virtual Written Evict(const MachineLease& lease) = 0;
};

// A store that keeps its records under /skiff/machine-id/ in `kv`, which must outlive it. It has no
// state of its own, so any number of them may share the records.
std::unique_ptr<MachineLeaseStore> NewMachineLeaseStore(Kv& kv);

}  // namespace skiff
