#pragma once

#include <skiff/machine_lease_manager.h>
#include <skiff/node.h>

#include <chrono>
#include <memory>
#include <ostream>
#include <string>

#include "lease/machine_id/machine_keys.h"
#include "support/manual_clock.h"
#include "support/status.h"
#include "support/temp_dir.h"

namespace skiff {

inline void PrintTo(const MachineLease& lease, std::ostream* out) {
  *out << EncodeMachineLease(lease);
}

// A manager on a clock that the test moves, with short forms of the common calls.
class MachineFixture : public testing::Test {
 protected:
  static constexpr char kSpace[] = "orders";
  static constexpr std::chrono::milliseconds kGuard = std::chrono::seconds(30);

  // Closes the node first, if there is one.
  void OpenNode() {
    store_.reset();
    node_.reset();
    node_ = Must(Node::Open(dir_.path(), {.clock = &clock_}));
    store_ = NewMachineLeaseStore(*node_);
  }

  MachineLeaseManager manager() { return MachineLeaseManager(*store_); }
  Timestamp Now() { return Must(store_->ServerTime()); }

  absl::StatusOr<MachineLease> TryAcquire(const std::string& name, int bits = 1) {
    return manager().Acquire(kSpace, {name}, bits, kGuard);
  }
  MachineLease Acquire(const std::string& name, int bits = 1) {
    return Must(TryAcquire(name, bits));
  }
  MachineLease AcquireStable(const std::string& name, int bits = 1) {
    return Must(manager().Acquire(kSpace, {.name = name, .stable = true}, bits, kGuard));
  }
  MachineLease Renew(const MachineLease& lease, Timestamp reserved_until = {}) {
    return Must(manager().Renew(lease, reserved_until)).value();
  }
  void Release(const MachineLease& lease, Timestamp watermark = {}) {
    EXPECT_TRUE(Must(manager().Release(lease, watermark)));
  }

  ManualClock clock_;
  TempDir dir_;
  std::unique_ptr<Node> node_;
  std::unique_ptr<MachineLeaseStore> store_;
};

}  // namespace skiff
