#include "model/model.h"

#include <skiff/error.h>

#include <algorithm>
#include <compare>
#include <set>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

bool InRange(const KeyRange& range, const std::string& key) {
  if (range.end.empty()) return key == range.key;
  return key >= range.key && (range.end == std::string(1, '\0') || key < range.end);
}

std::vector<KeyValue> Select(const std::map<std::string, KeyValue>& keys, const KeyRange& range) {
  std::vector<KeyValue> selected;
  for (const auto& [key, kv] : keys) {
    if (InRange(range, key)) selected.push_back(kv);
  }
  return selected;
}

absl::Status Require(bool condition, Error error) {
  return condition ? absl::OkStatus() : MakeError(error);
}

absl::Status CheckShape(const RangeRequest& range) {
  SKIFF_TRY(Require(!range.keys.key.empty(), Error::kEmptyKey));
  return Require(range.sort_order <= SortOrder::kDescend && range.sort_target <= SortTarget::kValue,
                 Error::kInvalidSort);
}

absl::Status CheckShape(const PutRequest& put) {
  SKIFF_TRY(Require(!put.key.empty(), Error::kEmptyKey));
  SKIFF_TRY(Require(!put.ignore_value || put.value.empty(), Error::kValueProvided));
  return Require(!put.ignore_lease || !put.lease, Error::kLeaseProvided);
}

absl::Status CheckShape(const TxnRequest& txn, int64_t budget) {
  budget -= std::max({std::ssize(txn.when), std::ssize(txn.then), std::ssize(txn.otherwise)});
  SKIFF_TRY(Require(budget >= 0, Error::kTooManyOps));
  for (const Compare& compare : txn.when) {
    SKIFF_TRY(Require(!compare.keys.key.empty(), Error::kEmptyKey));
  }
  for (const auto* branch : {&txn.then, &txn.otherwise}) {
    for (const Op& op : *branch) {
      SKIFF_TRY(Require(!std::holds_alternative<std::monostate>(op), Error::kKeyNotFound));
      if (const auto* range = std::get_if<RangeRequest>(&op)) SKIFF_TRY(CheckShape(*range));
      if (const auto* put = std::get_if<PutRequest>(&op)) SKIFF_TRY(CheckShape(*put));
      if (const auto* nested = std::get_if<TxnRequest>(&op)) SKIFF_TRY(CheckShape(*nested, budget));
      if (const auto* erase = std::get_if<DeleteRequest>(&op)) {
        SKIFF_TRY(Require(!erase->keys.key.empty(), Error::kEmptyKey));
      }
    }
  }
  return absl::OkStatus();
}

// What a branch may write, whichever way its nested transactions go.
struct Writes {
  std::set<std::string> puts;
  std::vector<KeyRange> deletes;

  absl::Status AddPut(const std::string& key) {
    for (const KeyRange& range : deletes) {
      SKIFF_TRY(Require(range.is_unbounded() || !InRange(range, key), Error::kDuplicateKey));
    }
    return Require(puts.insert(key).second, Error::kDuplicateKey);
  }
};

// Keeps etcd's two holes: a delete without an upper bound covers nothing, and a nested put is not
// held against the deletes of a later sibling.
absl::StatusOr<Writes> CheckDuplicates(const std::vector<Op>& branch) {
  Writes writes;
  for (const Op& op : branch) {
    if (const auto* erase = std::get_if<DeleteRequest>(&op)) writes.deletes.push_back(erase->keys);
  }
  for (const Op& op : branch) {
    const auto* nested = std::get_if<TxnRequest>(&op);
    if (nested == nullptr) continue;
    SKIFF_ASSIGN(Writes either, CheckDuplicates(nested->then));
    SKIFF_ASSIGN(Writes otherwise, CheckDuplicates(nested->otherwise));
    either.puts.merge(otherwise.puts);
    for (const std::string& key : either.puts) SKIFF_TRY(writes.AddPut(key));
    for (const KeyRange& range : either.deletes) writes.deletes.push_back(range);
    for (const KeyRange& range : otherwise.deletes) writes.deletes.push_back(range);
  }
  for (const Op& op : branch) {
    if (const auto* put = std::get_if<PutRequest>(&op)) SKIFF_TRY(writes.AddPut(put->key));
  }
  return writes;
}

bool Holds(const Compare& compare, const KeyValue& kv) {
  std::strong_ordering order = kv.value <=> compare.value;
  using enum Compare::Target;
  if (compare.target == kVersion) order = kv.version <=> compare.number;
  if (compare.target == kCreateRevision) order = kv.create_revision.value <=> compare.number;
  if (compare.target == kModRevision) order = kv.mod_revision.value <=> compare.number;
  if (compare.target == kLease) order = kv.lease.value <=> compare.number;

  if (compare.relation == Compare::kEqual) return std::is_eq(order);
  if (compare.relation == Compare::kGreater) return std::is_gt(order);
  if (compare.relation == Compare::kLess) return std::is_lt(order);
  return std::is_neq(order);
}

bool SortsBefore(SortTarget target, const KeyValue& a, const KeyValue& b) {
  if (target == SortTarget::kVersion) return a.version < b.version;
  if (target == SortTarget::kCreateRevision) return a.create_revision < b.create_revision;
  if (target == SortTarget::kModRevision) return a.mod_revision < b.mod_revision;
  if (target == SortTarget::kValue) return a.value < b.value;
  return a.key < b.key;
}

bool Within(Revision revision, Revision least, Revision most) {
  return (least.value == 0 || revision >= least) && (most.value == 0 || revision <= most);
}

bool HasFilter(const RangeRequest& range) {
  return range.min_mod_revision.value != 0 || range.max_mod_revision.value != 0 ||
         range.min_create_revision.value != 0 || range.max_create_revision.value != 0;
}

}  // namespace

absl::StatusOr<RangeResponse> Model::Range(const RangeRequest& request) const {
  SKIFF_TRY(CheckShape(request));
  if (request.revision.value > 0) SKIFF_TRY(CheckReadable(request.revision));
  return Apply(request, State{newest()});
}

absl::StatusOr<PutResponse> Model::Put(const PutRequest& request) {
  SKIFF_ASSIGN(const TxnResponse txn, Txn({.then = {request}}));
  return std::get<PutResponse>(txn.responses[0]);
}

absl::StatusOr<DeleteResponse> Model::DeleteRange(const DeleteRequest& request) {
  SKIFF_ASSIGN(const TxnResponse txn, Txn({.then = {request}}));
  return std::get<DeleteResponse>(txn.responses[0]);
}

absl::StatusOr<TxnResponse> Model::Txn(const TxnRequest& request) {
  SKIFF_TRY(CheckShape(request, max_txn_ops_));
  SKIFF_TRY(CheckDuplicates(request.then));
  SKIFF_TRY(CheckDuplicates(request.otherwise));
  SKIFF_TRY(CheckApplicable(request));
  State pending{newest()};
  TxnResponse response = Apply(request, pending);
  Commit(std::move(pending));
  response.revision = revision();
  return response;
}

absl::StatusOr<Revision> Model::Compact(const CompactRequest& request) {
  SKIFF_TRY(Require(request.revision > compact_revision_, Error::kCompacted));
  SKIFF_TRY(Require(request.revision <= revision(), Error::kFutureRevision));
  compact_revision_ = request.revision;
  return revision();
}

absl::StatusOr<LeaseResponse> Model::Grant(std::chrono::seconds ttl, LeaseId id) {
  SKIFF_TRY(Require(leases_.emplace(id, ttl).second, Error::kLeaseExists));
  return LeaseResponse{.revision = revision(), .id = id, .ttl = ttl};
}

absl::StatusOr<Revision> Model::Revoke(LeaseId id) {
  SKIFF_ASSIGN(const TimeToLiveResponse lease, TimeToLive(id));
  State pending{newest()};
  for (const std::string& key : lease.keys) Apply(DeleteRequest{.keys = key}, pending);
  Commit(std::move(pending));
  leases_.erase(id);
  return revision();
}

absl::StatusOr<TimeToLiveResponse> Model::TimeToLive(LeaseId id) const {
  SKIFF_TRY(Require(leases_.contains(id), Error::kLeaseNotFound));
  TimeToLiveResponse response{.revision = revision(), .granted = leases_.at(id)};
  for (const auto& [key, kv] : newest()) {
    if (kv.lease == id) response.keys.push_back(key);
  }
  return response;
}

std::vector<LeaseId> Model::Leases() const {
  std::vector<LeaseId> ids;
  ids.reserve(leases_.size());
  for (const auto& [id, ttl] : leases_) ids.push_back(id);
  return ids;
}

std::vector<Event> Model::Events(const WatchRequest& watch, Revision first, Revision last) const {
  std::vector<Event> events;
  for (Revision at = first; at <= last; at = at + 1) {
    for (const Event& event : history_.at(at.value).events) {
      if (!InRange(watch.keys, event.kv.key)) continue;
      if (event.type == Event::Type::kPut ? watch.no_put : watch.no_delete) continue;
      events.push_back(event);
      const Keys& before = KeysAt(at - 1);
      if (watch.prev_kv && event.kv.create_revision != at && before.contains(event.kv.key)) {
        events.back().prev_kv = before.at(event.kv.key);
      }
    }
  }
  return events;
}

Revision Model::RevisionOf(const State& pending) const {
  return pending.events.empty() ? revision() : revision() + 1;
}

void Model::Commit(State pending) {
  if (!pending.events.empty()) history_.push_back(std::move(pending));
}

const std::vector<Op>& Model::ChosenBranch(const TxnRequest& txn) const {
  for (const Compare& compare : txn.when) {
    std::vector<KeyValue> kvs = Select(newest(), compare.keys);
    if (kvs.empty() && compare.target == Compare::Target::kValue) return txn.otherwise;
    if (kvs.empty()) kvs.emplace_back();
    for (const KeyValue& kv : kvs) {
      if (!Holds(compare, kv)) return txn.otherwise;
    }
  }
  return txn.then;
}

absl::Status Model::CheckReadable(Revision revision) const {
  SKIFF_TRY(Require(revision <= this->revision(), Error::kFutureRevision));
  return Require(revision.value == 0 || revision >= compact_revision_, Error::kCompacted);
}

absl::Status Model::CheckApplicable(const TxnRequest& txn) const {
  for (const Op& op : ChosenBranch(txn)) {
    if (const auto* range = std::get_if<RangeRequest>(&op)) {
      SKIFF_TRY(CheckReadable(range->revision));
    } else if (const auto* nested = std::get_if<TxnRequest>(&op)) {
      SKIFF_TRY(CheckApplicable(*nested));
    } else if (const auto* put = std::get_if<PutRequest>(&op)) {
      SKIFF_TRY(Require(!put->lease || leases_.contains(put->lease), Error::kLeaseNotFound));
      const bool needs_key = put->ignore_value || put->ignore_lease;
      SKIFF_TRY(Require(!needs_key || newest().contains(put->key), Error::kKeyNotFound));
    }
  }
  return absl::OkStatus();
}

RangeResponse Model::Apply(const RangeRequest& request, const State& pending) const {
  RangeResponse response{.revision = RevisionOf(pending)};
  std::vector<KeyValue> kvs =
      Select(request.revision.value > 0 ? KeysAt(request.revision) : pending.keys, request.keys);
  if (request.count || request.count_only) response.count = std::ssize(kvs);
  if (request.count_only) return response;

  // Given a target but no order and no filter, etcd sorts only the keys it fetched for the page.
  const bool limited = request.limit > 0 && std::ssize(kvs) > request.limit;
  if (limited && request.sort_order == SortOrder::kNone && !HasFilter(request)) {
    kvs.resize(request.limit + 1);
  }
  std::erase_if(kvs, [&](const KeyValue& kv) {
    return !Within(kv.mod_revision, request.min_mod_revision, request.max_mod_revision) ||
           !Within(kv.create_revision, request.min_create_revision, request.max_create_revision);
  });
  std::ranges::sort(kvs, [&](const KeyValue& a, const KeyValue& b) {
    const bool before = SortsBefore(request.sort_target, a, b);
    const bool after = SortsBefore(request.sort_target, b, a);
    if (!before && !after) return a.key < b.key;
    return request.sort_order == SortOrder::kDescend ? after : before;
  });
  response.more = request.limit > 0 && std::ssize(kvs) > request.limit;
  if (response.more) kvs.resize(request.limit);
  if (request.keys_only) {
    for (KeyValue& kv : kvs) {
      kv.value.clear();
      if (request.sort_target != SortTarget::kValue) kv.lease = LeaseId();
    }
  }
  response.kvs = std::move(kvs);
  return response;
}

PutResponse Model::Apply(const PutRequest& request, State& pending) const {
  PutResponse response{.revision = revision() + 1};
  const KeyValue fresh{.key = request.key, .create_revision = response.revision};
  const auto [entry, created] = pending.keys.try_emplace(request.key, fresh);
  KeyValue& kv = entry->second;
  if (request.prev_kv && !created) response.prev_kv = kv;
  if (!request.ignore_value) kv.value = request.value;
  if (!request.ignore_lease) kv.lease = request.lease;
  kv.mod_revision = response.revision;
  ++kv.version;
  pending.events.push_back({.type = Event::Type::kPut, .kv = kv});
  return response;
}

DeleteResponse Model::Apply(const DeleteRequest& request, State& pending) const {
  DeleteResponse response;
  for (const KeyValue& kv : Select(pending.keys, request.keys)) {
    pending.keys.erase(kv.key);
    pending.events.push_back(
        {.type = Event::Type::kDelete, .kv = {.key = kv.key, .mod_revision = revision() + 1}});
    ++response.deleted;
    if (request.prev_kv) response.prev_kvs.push_back(kv);
  }
  response.revision = RevisionOf(pending);
  return response;
}

TxnResponse Model::Apply(const TxnRequest& request, State& pending) const {
  const std::vector<Op>& branch = ChosenBranch(request);
  TxnResponse response{.succeeded = &branch == &request.then};
  for (const Op& op : branch) {
    if (const auto* range = std::get_if<RangeRequest>(&op)) {
      response.responses.emplace_back(Apply(*range, pending));
    } else if (const auto* put = std::get_if<PutRequest>(&op)) {
      response.responses.emplace_back(Apply(*put, pending));
    } else if (const auto* erase = std::get_if<DeleteRequest>(&op)) {
      response.responses.emplace_back(Apply(*erase, pending));
    } else {
      response.responses.emplace_back(Apply(std::get<TxnRequest>(op), pending));
    }
  }
  return response;
}

}  // namespace skiff
