// etcd's rules for puts, deletes and transactions. Requests must have passed Validate(), and those
// that write must run inside Batch::Apply().
#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include "store/mvcc/batch.h"
#include "store/mvcc/reader.h"

namespace skiff {

absl::StatusOr<PutResponse> Execute(Batch& batch, PutRequest request);
absl::StatusOr<DeleteResponse> Execute(Batch& batch, const DeleteRequest& request);
absl::StatusOr<TxnResponse> Execute(Batch& batch, TxnRequest request);

// For a transaction with no put or delete in any branch.
absl::StatusOr<TxnResponse> ExecuteReadOnly(Reader& reader, TxnRequest& request);

}  // namespace skiff
