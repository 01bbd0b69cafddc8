#include "store/mvcc/txn.h"

#include <skiff/error.h>

#include <compare>
#include <utility>

#include "store/base/check.h"
#include "store/base/status_macros.h"
#include "store/mvcc/range.h"

namespace skiff {
namespace {

// etcd takes an unknown relation as true, and an unknown target as equal.
bool Satisfies(std::strong_ordering order, Compare::Relation relation) {
  switch (relation) {
    case Compare::kEqual:
      return std::is_eq(order);
    case Compare::kGreater:
      return std::is_gt(order);
    case Compare::kLess:
      return std::is_lt(order);
    case Compare::kNotEqual:
      return std::is_neq(order);
  }
  return true;
}

absl::StatusOr<bool> HoldsFor(Reader& reader, const Compare& compare, const Version& version) {
  std::strong_ordering order = std::strong_ordering::equal;
  switch (compare.target) {
    case Compare::Target::kVersion:
      order = version.version <=> compare.number;
      break;
    case Compare::Target::kCreateRevision:
      order = version.created.value <=> compare.number;
      break;
    case Compare::Target::kModRevision:
      order = version.position.revision.value <=> compare.number;
      break;
    case Compare::Target::kLease:
      order = version.lease.value <=> compare.number;
      break;
    case Compare::Target::kValue: {
      SKIFF_ASSIGN(const std::string value, reader.ValueOf(version));
      order = value <=> compare.value;
      break;
    }
  }
  return Satisfies(order, compare.relation);
}

absl::StatusOr<bool> Holds(Reader& reader, const Compare& compare) {
  bool any_key = false;
  bool holds = true;
  SKIFF_TRY(reader.ForEachKey(
      compare.keys, reader.revision(),
      [&](std::string_view, const Version& version) -> absl::StatusOr<ScanControl> {
        any_key = true;
        SKIFF_ASSIGN(holds, HoldsFor(reader, compare, version));
        return holds ? ScanControl::kContinue : ScanControl::kStop;
      }));
  if (any_key) return holds;
  if (compare.target == Compare::Target::kValue) return false;
  return HoldsFor(reader, compare, Version());
}

absl::Status CheckPut(Reader& reader, const PutRequest& put) {
  if (put.lease) {
    SKIFF_ASSIGN(const auto lease, reader.FindLease(put.lease));
    if (!lease) return MakeError(Error::kLeaseNotFound);
  }
  if (put.ignore_value || put.ignore_lease) {
    SKIFF_ASSIGN(const auto version, reader.Find(put.key, reader.revision()));
    if (!version) return MakeError(Error::kKeyNotFound);
  }
  return absl::OkStatus();
}

absl::StatusOr<PutResponse> RunPut(Batch& batch, PutRequest put) {
  Reader reader = batch.reader();
  PutResponse response;
  std::optional<Version> replaced;
  SKIFF_TRY(reader.ForEachKey(
      put.key, reader.revision(),
      [&](std::string_view key, const Version& version) -> absl::StatusOr<ScanControl> {
        replaced.emplace(version).value.reset();
        if (put.ignore_lease) put.lease = version.lease;
        if (put.ignore_value) {
          SKIFF_ASSIGN(put.value, reader.ValueOf(version));
        }
        if (put.prev_kv) {
          SKIFF_ASSIGN(response.prev_kv, reader.Load(key, version));
        }
        return ScanControl::kStop;
      }));
  // The key passed CheckPut(), but its own transaction has deleted it since.
  if (!replaced && (put.ignore_value || put.ignore_lease)) return MakeError(Error::kKeyNotFound);

  batch.Put(put.key, put.value, put.lease, replaced);
  response.revision = batch.revision();
  return response;
}

std::vector<Op>& Branch(TxnRequest& txn, const TxnResponse& response) {
  return response.succeeded ? txn.then : txn.otherwise;
}

// The first pass, before anything changes: chooses a branch at every depth and checks its
// operations. The response comes back with its shape, and `succeeded`, filled in.
absl::StatusOr<TxnResponse> Plan(Reader& reader, TxnRequest& txn) {
  TxnResponse response{.succeeded = true};
  for (const Compare& compare : txn.when) {
    SKIFF_ASSIGN(response.succeeded, Holds(reader, compare));
    if (!response.succeeded) break;
  }
  for (Op& op : Branch(txn, response)) {
    OpResponse& slot = response.responses.emplace_back();
    if (const auto* range = std::get_if<RangeRequest>(&op)) {
      if (range->revision != Revision()) SKIFF_TRY(reader.CheckReadable(range->revision));
    } else if (const auto* put = std::get_if<PutRequest>(&op)) {
      SKIFF_TRY(CheckPut(reader, *put));
    } else if (auto* nested = std::get_if<TxnRequest>(&op)) {
      SKIFF_ASSIGN(slot, Plan(reader, *nested));
    }
  }
  return response;
}

// The second pass. `batch` is null for a transaction that only reads.
absl::Status Run(Reader& reader, Batch* batch, TxnRequest& txn, TxnResponse& response) {
  auto slot = response.responses.begin();
  for (Op& op : Branch(txn, response)) {
    if (const auto* range = std::get_if<RangeRequest>(&op)) {
      SKIFF_ASSIGN(*slot, ExecuteRange(reader, *range));
    } else if (auto* nested = std::get_if<TxnRequest>(&op)) {
      SKIFF_TRY(Run(reader, batch, *nested, std::get<TxnResponse>(*slot)));
    } else if (auto* put = std::get_if<PutRequest>(&op)) {
      SKIFF_CHECK(batch != nullptr);
      SKIFF_ASSIGN(*slot, RunPut(*batch, std::move(*put)));
    } else {
      SKIFF_CHECK(batch != nullptr);
      SKIFF_ASSIGN(*slot, Execute(*batch, std::get<DeleteRequest>(op)));
    }
    ++slot;
  }
  return absl::OkStatus();
}

absl::StatusOr<TxnResponse> PlanAndRun(Reader& reader, Batch* batch, TxnRequest& txn) {
  SKIFF_ASSIGN(TxnResponse response, Plan(reader, txn));
  SKIFF_TRY(Run(reader, batch, txn, response));
  response.revision = reader.revision();
  return response;
}

}  // namespace

absl::StatusOr<PutResponse> Execute(Batch& batch, PutRequest request) {
  Reader reader = batch.reader();
  SKIFF_TRY(CheckPut(reader, request));
  return RunPut(batch, std::move(request));
}

absl::StatusOr<DeleteResponse> Execute(Batch& batch, const DeleteRequest& request) {
  Reader reader = batch.reader();
  DeleteResponse response;
  // A scan's visitor must not write, so keys are listed and deleted in steps.
  constexpr size_t kKeysPerStep = 1024;
  std::vector<std::pair<std::string, Version>> step;
  const auto list = [&](std::string_view key,
                        const Version& version) -> absl::StatusOr<ScanControl> {
    step.emplace_back(key, version).second.value.reset();
    if (request.prev_kv) {
      SKIFF_ASSIGN(response.prev_kvs.emplace_back(), reader.Load(key, version));
    }
    return step.size() < kKeysPerStep ? ScanControl::kContinue : ScanControl::kStop;
  };
  for (KeyRange rest = request.keys;; step.clear()) {
    SKIFF_TRY(reader.ForEachKey(rest, reader.revision(), list));
    for (const auto& [key, version] : step) batch.Delete(key, version);
    response.deleted += std::ssize(step);
    if (step.size() < kKeysPerStep) break;
    rest.key = step.back().first + '\0';
  }
  response.revision = batch.revision();
  return response;
}

absl::StatusOr<TxnResponse> Execute(Batch& batch, TxnRequest request) {
  Reader reader = batch.reader();
  return PlanAndRun(reader, &batch, request);
}

absl::StatusOr<TxnResponse> ExecuteReadOnly(Reader& reader, TxnRequest& request) {
  return PlanAndRun(reader, nullptr, request);
}

}  // namespace skiff
