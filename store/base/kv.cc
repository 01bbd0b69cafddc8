#include <skiff/kv.h>

#include <utility>

#include "store/base/status_macros.h"

namespace skiff {

Compare Compare::Version(KeyRange keys, Relation relation, int64_t version) {
  return {std::move(keys), Target::kVersion, relation, version};
}

Compare Compare::CreateRevision(KeyRange keys, Relation relation, Revision revision) {
  return {std::move(keys), Target::kCreateRevision, relation, revision.value};
}

Compare Compare::ModRevision(KeyRange keys, Relation relation, Revision revision) {
  return {std::move(keys), Target::kModRevision, relation, revision.value};
}

Compare Compare::Value(KeyRange keys, Relation relation, std::string value) {
  return {std::move(keys), Target::kValue, relation, 0, std::move(value)};
}

Compare Compare::Lease(KeyRange keys, Relation relation, LeaseId lease) {
  return {std::move(keys), Target::kLease, relation, lease.value};
}

bool operator==(const TxnResponse& a, const TxnResponse& b) {
  return a.revision == b.revision && a.succeeded == b.succeeded && a.responses == b.responses;
}

absl::StatusOr<std::optional<KeyValue>> Kv::Get(Bytes key) {
  SKIFF_ASSIGN(RangeResponse found, Range({.keys = std::string(std::move(key))}));
  if (found.kvs.empty()) return std::nullopt;
  return std::move(found.kvs.front());
}

absl::StatusOr<std::vector<KeyValue>> Kv::List(Bytes prefix) {
  SKIFF_ASSIGN(RangeResponse found, Range({.keys = KeyRange::Prefix(std::move(prefix))}));
  return std::move(found.kvs);
}

absl::StatusOr<PutResponse> Kv::Put(std::string key, std::string value, LeaseId lease) {
  return Put({.key = std::move(key), .value = std::move(value), .lease = lease});
}

absl::StatusOr<DeleteResponse> Kv::Delete(KeyRange keys) {
  return DeleteRange({.keys = std::move(keys)});
}

}  // namespace skiff
