// The checks that need only the request, in the order in which etcd makes them.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <skiff/requests.h>

namespace skiff {

// Deeper transactions are refused with kTooManyOps. Protobuf parsers stop near this depth too.
inline constexpr int kMaxTxnDepth = 128;
// A server takes this many comparisons and operations in one transaction, at all depths together.
inline constexpr int kMaxTxnParts = 1 << 15;

absl::Status Validate(const RangeRequest& request);
absl::Status Validate(const PutRequest& request);
absl::Status Validate(const DeleteRequest& request);
absl::Status Validate(const TxnRequest& request, int max_ops);

// Visits every operation in both branches at every depth, nested transactions included.
void ForEachOp(const TxnRequest& txn, absl::FunctionRef<void(const Op&)> visit);

// Whether there is no put or delete in any branch.
bool IsReadOnly(const TxnRequest& txn);

// The request's size on the wire, to within a few bytes for each operation.
int64_t SizeBytes(const RangeRequest& request);
int64_t SizeBytes(const PutRequest& request);
int64_t SizeBytes(const DeleteRequest& request);
int64_t SizeBytes(const TxnRequest& request);

}  // namespace skiff
