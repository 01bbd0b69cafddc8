// The keys and values that hold machine ids. docs/machine-ids.md describes them for users.
#pragma once

#include <absl/status/statusor.h>
#include <skiff/machine_lease_store.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace skiff {

// The keys of one namespace.
class MachineKeys {
 public:
  static constexpr char kRoot[] = "/skiff/machine-id/";

  static absl::StatusOr<MachineKeys> For(std::string_view name_space);
  // The namespace that a key under kRoot belongs to, or empty if none.
  static std::string NamespaceOf(std::string_view key);

  const std::string& prefix() const { return prefix_; }
  // How many ids were ever used, which is also the next new one.
  std::string Count() const { return prefix_ + "count"; }
  std::string Record(int64_t machine_id) const;
  // The id of the instance's own record.
  std::string Instance(std::string_view name) const;

 private:
  explicit MachineKeys(std::string prefix) : prefix_(std::move(prefix)) {}

  std::string prefix_;
};

std::string EncodeMachineLease(const MachineLease& lease);

// These fail with DamagedMachineKey().
absl::StatusOr<MachineLease> DecodeMachineLease(const KeyValue& stored);
absl::StatusOr<int64_t> DecodeMachineNumber(const KeyValue& stored);

// A kDataLoss that names the key.
absl::Status DamagedMachineKey(const std::string& key);

}  // namespace skiff
