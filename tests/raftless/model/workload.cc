#include "model/workload.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

namespace skiff {

RangeRequest Workload::Range() {
  RangeRequest range{.keys = Keys()};
  if (OneIn(2)) range.limit = OneIn(20) ? std::numeric_limits<int64_t>::max() : Below(8) - 1;
  if (OneIn(3)) range.revision = AnyRevision();
  if (OneIn(2)) range.sort_order = static_cast<SortOrder>(OneIn(100) ? 3 : Below(3));
  if (OneIn(2)) range.sort_target = static_cast<SortTarget>(OneIn(100) ? 5 : Below(5));
  range.keys_only = OneIn(4);
  range.count = OneIn(2);
  range.count_only = OneIn(10);
  range.min_mod_revision = Bound();
  range.max_mod_revision = Bound();
  range.min_create_revision = Bound();
  range.max_create_revision = Bound();
  return range;
}

PutRequest Workload::Put() {
  PutRequest put{.key = OneIn(200) ? "" : Key(), .prev_kv = OneIn(2)};
  put.ignore_value = OneIn(15) && !after_unbounded_delete_;
  put.ignore_lease = OneIn(15) && !after_unbounded_delete_;
  if (!put.ignore_value || OneIn(10)) put.value = Value();
  if (OneIn(put.ignore_lease ? 10 : 3)) {
    const std::vector<LeaseId> live = model_.Leases();
    put.lease = live.empty() || OneIn(10) ? Lease() : live[Below(std::ssize(live))];
  }
  return put;
}

DeleteRequest Workload::Delete() {
  return {.keys = OneIn(3) ? Keys() : KeyRange(Key()), .prev_kv = OneIn(2)};
}

TxnRequest Workload::Txn() {
  if (OneIn(8)) return BulkLoad();
  if (OneIn(8)) return DoubleChange();
  TxnRequest txn = NestedTxn(0);
  after_unbounded_delete_ = false;
  return txn;
}

CompactRequest Workload::Compact() { return {.revision = AnyRevision(), .physical = OneIn(2)}; }

WatchRequest Workload::Watch() {
  WatchRequest watch{.keys = OneIn(3) ? KeyRange::All() : Keys(),
                     .prev_kv = OneIn(2),
                     .no_put = OneIn(6),
                     .no_delete = OneIn(6)};
  if (!OneIn(3)) watch.start_revision = AnyRevision();
  return watch;
}

LeaseId Workload::Lease() {
  constexpr std::array<int64_t, 6> kIds = {
      1, 255, 256, -1, std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
  return LeaseId(kIds[Below(kIds.size())]);
}

std::string Workload::Key() {
  constexpr std::array kAlphabet = {'\0', '\x01', 'a', '\xff'};
  std::string key(1 + Below(3), '\0');
  for (char& byte : key) byte = kAlphabet[Below(kAlphabet.size())];
  return key;
}

std::string Workload::Value() {
  if (OneIn(8)) return "";
  if (OneIn(2)) return Key();  // Few enough to tie in sorts and to match in comparisons.
  std::string value(Below(OneIn(3) ? 8000 : 300), 'v');
  return value + Key();
}

KeyRange Workload::Keys() {
  if (OneIn(150)) return {};
  if (OneIn(4)) return Key();
  if (OneIn(3)) return KeyRange::Prefix(Key());
  if (OneIn(4)) return KeyRange::From(Key());
  if (OneIn(4)) return KeyRange::All();
  std::string first = Key();
  std::string end = Key();
  if (end < first && !OneIn(5)) std::swap(first, end);
  return KeyRange::Between(first, end);
}

Revision Workload::AnyRevision() {
  if (OneIn(30)) return Revision(-Below(3));
  if (OneIn(4)) return model_.compact_revision() + (Below(3) - 1);
  if (OneIn(4)) return model_.revision() + (Below(4) - 2);
  return model_.compact_revision() +
         Below(model_.revision().value - model_.compact_revision().value + 1);
}

Revision Workload::Bound() { return OneIn(8) ? model_.revision() - Below(30) : Revision(); }

Compare Workload::Comparison() {
  Compare compare{.keys = OneIn(3) ? Keys() : KeyRange(Key()),
                  .target = static_cast<Compare::Target>(Below(5)),
                  .relation = static_cast<Compare::Relation>(Below(4))};
  // Aim at what is stored, or just beside it.
  const absl::StatusOr<RangeResponse> stored = model_.Range({.keys = compare.keys});
  const KeyValue kv = stored.ok() && !stored->kvs.empty() ? stored->kvs[0] : KeyValue();
  using enum Compare::Target;
  if (compare.target == kValue) compare.value = OneIn(2) ? kv.value : Value();
  if (compare.target == kLease) compare.number = OneIn(2) ? kv.lease.value : Lease().value;
  if (compare.target == kVersion) compare.number = kv.version + Below(3) - 1;
  if (compare.target == kCreateRevision) compare.number = kv.create_revision.value + Below(3) - 1;
  if (compare.target == kModRevision) compare.number = kv.mod_revision.value + Below(3) - 1;
  return compare;
}

TxnRequest Workload::NestedTxn(int depth) {
  TxnRequest txn;
  txn.when.resize(OneIn(40) ? kMaxTxnOps - Below(6) : Below(3));
  for (Compare& compare : txn.when) compare = Comparison();
  txn.then = Branch(depth);
  txn.otherwise = Branch(depth);
  return txn;
}

std::vector<Op> Workload::Branch(int depth) {
  std::vector<Op> ops(Below(depth == 0 ? 5 : 3));
  for (Op& op : ops) {
    if (OneIn(200)) continue;
    if (depth < 3 && OneIn(5)) {
      op = NestedTxn(depth + 1);
    } else if (OneIn(3)) {
      op = Range();
    } else if (OneIn(3)) {
      const DeleteRequest erase = Delete();
      if (erase.keys.is_unbounded()) after_unbounded_delete_ = true;
      op = erase;
    } else {
      op = Put();
    }
  }
  return ops;
}

// Refills the store, and is sometimes a little over the limit.
TxnRequest Workload::BulkLoad() {
  std::set<std::string> keys;
  const int64_t size = kMaxTxnOps + 1 - Below(12);
  while (std::ssize(keys) < size) keys.insert(Key());
  TxnRequest txn;
  for (const std::string& key : keys) txn.then.emplace_back(PutRequest{key, Value()});
  return txn;
}

// Changes one key twice in a revision, through a hole in etcd's check for duplicates.
TxnRequest Workload::DoubleChange() {
  PutRequest put = Put();
  put.ignore_value = put.ignore_lease = false;
  const DeleteRequest erase_one{.keys = put.key, .prev_kv = true};
  const DeleteRequest erase_onwards{.keys = KeyRange::From(put.key), .prev_kv = true};
  const RangeRequest read{.keys = KeyRange::All(), .count = true};
  if (OneIn(3)) return {.then = {put, read, erase_onwards, read}};
  if (OneIn(2)) return {.then = {erase_onwards, read, put, read}};
  return {.then = {TxnRequest{.then = {put}}, TxnRequest{.then = {erase_one}}, read}};
}

}  // namespace skiff
