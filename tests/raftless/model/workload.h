#pragma once

#include <skiff/requests.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "model/model.h"

namespace skiff {

// Makes random requests, a few of them invalid. They crowd onto few keys, and onto the revisions
// where the model's history begins and ends. A seed gives the same requests on every platform.
class Workload {
 public:
  static constexpr int kMaxTxnOps = 24;

  Workload(uint64_t seed, const Model& model) : random_(seed), model_(model) {}

  // From 0 to bound - 1.
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() >> 1) % bound; }
  bool OneIn(int64_t n) { return Below(n) == 0; }

  RangeRequest Range();
  PutRequest Put();
  DeleteRequest Delete();
  TxnRequest Txn();
  CompactRequest Compact();
  WatchRequest Watch();
  // One of a handful, which may not exist.
  LeaseId Lease();

 private:
  std::string Key();
  std::string Value();
  KeyRange Keys();
  Revision AnyRevision();
  Revision Bound();
  Compare Comparison();
  TxnRequest NestedTxn(int depth);
  std::vector<Op> Branch(int depth);
  TxnRequest BulkLoad();
  TxnRequest DoubleChange();

  std::mt19937_64 random_;
  const Model& model_;
  // etcd gives no meaning to keeping the value or lease of a key that the same transaction has
  // deleted, which only a delete without an upper bound can bring about.
  bool after_unbounded_delete_ = false;
};

}  // namespace skiff
