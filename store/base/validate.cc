#include "store/base/validate.h"

#include <skiff/error.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "store/base/key_set.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr int64_t kFramingBytes = 6;  // The least that tags and lengths add to an operation.

absl::Status ValidateShape(const TxnRequest& txn, int64_t max_ops, int depth) {
  const int64_t ops =
      std::max({std::ssize(txn.when), std::ssize(txn.then), std::ssize(txn.otherwise)});
  if (ops > max_ops || depth > kMaxTxnDepth) return MakeError(Error::kTooManyOps);
  for (const Compare& compare : txn.when) {
    if (compare.keys.key.empty()) return MakeError(Error::kEmptyKey);
  }
  for (const auto* branch : {&txn.then, &txn.otherwise}) {
    for (const Op& op : *branch) {
      if (const auto* range = std::get_if<RangeRequest>(&op)) {
        SKIFF_TRY(Validate(*range));
      } else if (const auto* put = std::get_if<PutRequest>(&op)) {
        SKIFF_TRY(Validate(*put));
      } else if (const auto* deletion = std::get_if<DeleteRequest>(&op)) {
        SKIFF_TRY(Validate(*deletion));
      } else if (const auto* nested = std::get_if<TxnRequest>(&op)) {
        SKIFF_TRY(ValidateShape(*nested, max_ops - ops, depth + 1));
      } else {
        return MakeError(Error::kKeyNotFound, "an operation is empty");
      }
    }
  }
  return absl::OkStatus();
}

struct Writes {
  std::set<std::string_view> puts;
  KeySet deletes;

  absl::Status AddPut(std::string_view key) {
    if (deletes.Contains(key) || !puts.insert(key).second) return MakeError(Error::kDuplicateKey);
    return absl::OkStatus();
  }
};

// Collects what a branch may write, and refuses it if that could be one key twice.
//
// Clients rely on what etcd lets through, so its two gaps are kept: a delete without an upper bound
// is ignored, and a nested put is not checked against the deletes of later nested transactions.
absl::StatusOr<Writes> WritesOf(const std::vector<Op>& branch) {
  Writes writes;
  for (const Op& op : branch) {
    const auto* deletion = std::get_if<DeleteRequest>(&op);
    if (deletion != nullptr && !deletion->keys.is_unbounded()) writes.deletes.Add(deletion->keys);
  }
  for (const Op& op : branch) {
    const auto* nested = std::get_if<TxnRequest>(&op);
    if (nested == nullptr) continue;
    SKIFF_ASSIGN(Writes then, WritesOf(nested->then));
    SKIFF_ASSIGN(Writes otherwise, WritesOf(nested->otherwise));
    then.puts.merge(otherwise.puts);  // Only one of the two runs, so they may share keys.
    for (const std::string_view key : then.puts) SKIFF_TRY(writes.AddPut(key));
    writes.deletes.Merge(std::move(then.deletes));
    writes.deletes.Merge(std::move(otherwise.deletes));
  }
  for (const Op& op : branch) {
    if (const auto* put = std::get_if<PutRequest>(&op)) SKIFF_TRY(writes.AddPut(put->key));
  }
  return writes;
}

int64_t SizeBytes(const KeyRange& keys) {
  return kFramingBytes + std::ssize(keys.key) + std::ssize(keys.end);
}

int64_t SizeBytes(std::monostate) { return 0; }

}  // namespace

absl::Status Validate(const RangeRequest& request) {
  if (request.keys.key.empty()) return MakeError(Error::kEmptyKey);
  if (request.sort_order < SortOrder::kNone || request.sort_order > SortOrder::kDescend ||
      request.sort_target < SortTarget::kKey || request.sort_target > SortTarget::kValue) {
    return MakeError(Error::kInvalidSort);
  }
  return absl::OkStatus();
}

absl::Status Validate(const PutRequest& request) {
  if (request.key.empty()) return MakeError(Error::kEmptyKey);
  if (request.ignore_value && !request.value.empty()) return MakeError(Error::kValueProvided);
  if (request.ignore_lease && request.lease) return MakeError(Error::kLeaseProvided);
  return absl::OkStatus();
}

absl::Status Validate(const DeleteRequest& request) {
  return request.keys.key.empty() ? MakeError(Error::kEmptyKey) : absl::OkStatus();
}

absl::Status Validate(const TxnRequest& request, int max_ops) {
  SKIFF_TRY(ValidateShape(request, max_ops, 0));
  SKIFF_TRY(WritesOf(request.then));
  return WritesOf(request.otherwise).status();
}

void ForEachOp(const TxnRequest& txn, absl::FunctionRef<void(const Op&)> visit) {
  for (const auto* branch : {&txn.then, &txn.otherwise}) {
    for (const Op& op : *branch) {
      visit(op);
      if (const auto* nested = std::get_if<TxnRequest>(&op)) ForEachOp(*nested, visit);
    }
  }
}

bool IsReadOnly(const TxnRequest& txn) {
  bool writes = false;
  ForEachOp(txn, [&](const Op& op) {
    writes |= std::holds_alternative<PutRequest>(op) || std::holds_alternative<DeleteRequest>(op);
  });
  return !writes;
}

int64_t SizeBytes(const RangeRequest& request) { return SizeBytes(request.keys); }

int64_t SizeBytes(const PutRequest& request) {
  return kFramingBytes + std::ssize(request.key) + std::ssize(request.value);
}

int64_t SizeBytes(const DeleteRequest& request) { return SizeBytes(request.keys); }

int64_t SizeBytes(const TxnRequest& request) {
  int64_t bytes = kFramingBytes;
  for (const Compare& compare : request.when) {
    bytes += SizeBytes(compare.keys) + std::ssize(compare.value);
  }
  for (const auto* branch : {&request.then, &request.otherwise}) {
    for (const Op& op : *branch) {
      bytes += std::visit([](const auto& one) { return SizeBytes(one); }, op);
    }
  }
  return bytes;
}

}  // namespace skiff
