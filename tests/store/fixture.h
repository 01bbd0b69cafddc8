#pragma once

#include <skiff/requests.h>

#include <memory>
#include <string>
#include <vector>

#include "store/store.h"
#include "support/status.h"
#include "support/temp_dir.h"

namespace skiff {

struct ReadCost {
  uint64_t bytes = 0;      // Of the keys and values that RocksDB handed over.
  uint64_t deletions = 0;  // That scans stepped over.
};

ReadCost Measure(absl::FunctionRef<void()> work);

// A store in a fresh directory. Each write is a commit of its own, and throws if it fails.
class StoreFixture : public testing::Test {
 protected:
  StoreFixture() { Reopen(); }

  void Reopen();

  void Commit(absl::FunctionRef<absl::Status(Batch&)> request);
  Revision Write(std::vector<Op> ops);
  Revision Put(std::string key, std::string value = "v");
  // Puts Key(prefix, 0) to Key(prefix, count - 1) in one revision.
  Revision Fill(const std::string& prefix, int count, const std::string& value = "v");
  Revision Delete(KeyRange keys);
  void Compact(Revision compact_revision);
  // True if nothing is left to remove.
  bool CompactOneStep();
  void CompactPhysically();

  absl::StatusOr<RangeResponse> Range(const RangeRequest& request, ReadLimit limit = {}) const;
  StoreState state() const { return store_->view()->state; }
  int64_t CountEntries(Table table) const;

  // Keys that sort by their number.
  static std::string Key(const std::string& prefix, int number);

  StoreOptions options_{.sync = false};  // For the next Reopen().
  TempDir directory_;
  std::unique_ptr<Store> store_;
};

}  // namespace skiff
