#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <chrono>
#include <map>
#include <string>
#include <vector>

namespace skiff {

// etcd's rules, written for plainness: a whole copy of the keys at every revision. It shares no
// logic with the store that it checks. Time stands still.
class Model {
 public:
  explicit Model(int max_txn_ops) : max_txn_ops_(max_txn_ops) {}

  Revision revision() const { return Revision(std::ssize(history_) - 1); }
  Revision compact_revision() const { return compact_revision_; }

  absl::StatusOr<RangeResponse> Range(const RangeRequest& request) const;
  absl::StatusOr<PutResponse> Put(const PutRequest& request);
  absl::StatusOr<DeleteResponse> DeleteRange(const DeleteRequest& request);
  absl::StatusOr<TxnResponse> Txn(const TxnRequest& request);
  absl::StatusOr<Revision> Compact(const CompactRequest& request);

  absl::StatusOr<LeaseResponse> Grant(std::chrono::seconds ttl, LeaseId id);
  absl::StatusOr<Revision> Revoke(LeaseId id);
  // With the keys, in order, and without the time remaining.
  absl::StatusOr<TimeToLiveResponse> TimeToLive(LeaseId id) const;
  // In order of id.
  std::vector<LeaseId> Leases() const;

  // What `watch` sees from `first` to `last` inclusive, had nothing been compacted.
  std::vector<Event> Events(const WatchRequest& watch, Revision first, Revision last) const;

 private:
  using Keys = std::map<std::string, KeyValue>;

  // One revision, or the next one while it is being built.
  struct State {
    Keys keys;
    std::vector<Event> events;
  };

  const Keys& KeysAt(Revision revision) const { return history_.at(revision.value).keys; }
  const Keys& newest() const { return history_.back().keys; }
  Revision RevisionOf(const State& pending) const;
  void Commit(State pending);

  const std::vector<Op>& ChosenBranch(const TxnRequest& txn) const;
  absl::Status CheckReadable(Revision revision) const;
  absl::Status CheckApplicable(const TxnRequest& txn) const;

  RangeResponse Apply(const RangeRequest& request, const State& pending) const;
  PutResponse Apply(const PutRequest& request, State& pending) const;
  DeleteResponse Apply(const DeleteRequest& request, State& pending) const;
  TxnResponse Apply(const TxnRequest& request, State& pending) const;

  int max_txn_ops_;
  std::vector<State> history_{2};  // By revision.
  Revision compact_revision_{-1};
  std::map<LeaseId, std::chrono::seconds> leases_;
};

}  // namespace skiff
