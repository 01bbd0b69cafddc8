#include "raftless/requests/kv_requests.h"

#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "lease/machine_id/machine_keys.h"
#include "store/base/validate.h"
#include "store/mvcc/range.h"
#include "store/mvcc/txn.h"

namespace skiff {
namespace {

// This is far above what the machine-id store sends, but too small to let bulk data bypass the
// limits on ordinary reads and writes.
constexpr int64_t kMaxLivenessBytes = 16 << 10;

bool OnlyMachineIds(const KeyRange& keys) {
  return keys.key.starts_with(MachineKeys::kRoot) &&
         (keys.is_single() || keys.end.starts_with(MachineKeys::kRoot));
}
bool OnlyMachineIds(const RangeRequest& request) { return OnlyMachineIds(request.keys); }
bool OnlyMachineIds(const DeleteRequest& request) { return OnlyMachineIds(request.keys); }
bool OnlyMachineIds(const PutRequest& request) {
  return request.key.starts_with(MachineKeys::kRoot);
}
bool OnlyMachineIds(std::monostate) { return false; }

bool OnlyMachineIds(const TxnRequest& txn) {
  if (txn.when.empty() && txn.then.empty() && txn.otherwise.empty()) return false;
  const auto compare = [](const Compare& compare) { return OnlyMachineIds(compare.keys); };
  const auto op = [](const Op& op) {
    return std::visit([](const auto& request) { return OnlyMachineIds(request); }, op);
  };
  return std::ranges::all_of(txn.when, compare) && std::ranges::all_of(txn.then, op) &&
         std::ranges::all_of(txn.otherwise, op);
}

// Machine ids are ordinary keys, but losing one stops its holder, so they do not queue behind data.
template <typename Request>
Cost CostOf(const Request& request, RequestClass usual) {
  const int64_t bytes = SizeBytes(request);
  return {bytes <= kMaxLivenessBytes && OnlyMachineIds(request) ? RequestClass::kLiveness : usual,
          bytes};
}

}  // namespace

template <typename Request, typename Response>
void KvRequests::Write(const Caller& caller, Request request, Done<Response> done) {
  const Cost cost = CostOf(request, RequestClass::kWrites);
  if (cost.bytes > options_.max_request_bytes) {
    return done(MakeError(Error::kRequestTooLarge,
                          absl::StrCat("the limit is ", options_.max_request_bytes, " bytes")));
  }
  const AuthDecision decision = dispatcher_.authorizer().For(caller, request);
  dispatcher_.Write(
      decision, cost,
      [this, access = decision.access(),
       request = std::move(request)](Batch& batch) mutable -> absl::StatusOr<Response> {
        Reader reader = batch.reader();
        SKIFF_TRY(access.CheckLeases(request, reader));
        SKIFF_TRY(alarms_.Check(batch, GrowthBytes(request)));
        return Execute(batch, std::move(request));
      },
      std::move(done), Overlap::kAllowed);
}

void KvRequests::Range(const Caller& caller, RangeRequest request, Done<RangeResponse> done) {
  Page(caller, std::move(request), kWholeRange, std::move(done));
}

void KvRequests::Page(const Caller& caller, RangeRequest request, int64_t page_bytes,
                      Done<RangeResponse> done) {
  if (absl::Status valid = Validate(request); !valid.ok()) return done(std::move(valid));
  const Cost cost = CostOf(request, RequestClass::kReads);
  const AuthDecision decision = dispatcher_.authorizer().For(caller, request);
  dispatcher_.Read(
      decision, cost,
      [request = std::move(request), page_bytes](Reader& reader) {
        return ExecuteRange(reader, request, page_bytes);
      },
      std::move(done));
}

void KvRequests::Put(const Caller& caller, PutRequest request, Done<PutResponse> done) {
  if (absl::Status valid = Validate(request); !valid.ok()) return done(std::move(valid));
  Write(caller, std::move(request), std::move(done));
}

void KvRequests::Delete(const Caller& caller, DeleteRequest request, Done<DeleteResponse> done) {
  if (absl::Status valid = Validate(request); !valid.ok()) return done(std::move(valid));
  Write(caller, std::move(request), std::move(done));
}

void KvRequests::Txn(const Caller& caller, TxnRequest request, Done<TxnResponse> done) {
  if (absl::Status valid = Validate(request, options_.max_txn_ops); !valid.ok()) {
    return done(std::move(valid));
  }
  if (!IsReadOnly(request)) return Write(caller, std::move(request), std::move(done));
  const Cost cost = CostOf(request, RequestClass::kReads);
  const AuthDecision decision = dispatcher_.authorizer().For(caller, request);
  dispatcher_.Read(
      decision, cost,
      [request = std::move(request)](Reader& reader) mutable {
        return ExecuteReadOnly(reader, request);
      },
      std::move(done));
}

}  // namespace skiff
