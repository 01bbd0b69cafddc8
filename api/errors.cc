#include "api/errors.h"

#include <skiff/error.h>

#include <optional>

namespace skiff {
namespace {

struct Row {
  Error error;
  absl::StatusCode code;
  const char* text;
};

using enum Error;
using enum absl::StatusCode;

constexpr Row kRows[] = {
    {kEmptyKey, kInvalidArgument, "etcdserver: key is not provided"},
    {kKeyNotFound, kInvalidArgument, "etcdserver: key not found"},
    {kValueProvided, kInvalidArgument, "etcdserver: value is provided"},
    {kLeaseProvided, kInvalidArgument, "etcdserver: lease is provided"},
    {kTooManyOps, kInvalidArgument, "etcdserver: too many operations in txn request"},
    {kDuplicateKey, kInvalidArgument, "etcdserver: duplicate key given in txn request"},
    {kInvalidSort, kInvalidArgument, "etcdserver: invalid sort option"},
    {kRequestTooLarge, kInvalidArgument, "etcdserver: request is too large"},
    {kCompacted, kOutOfRange, "etcdserver: mvcc: required revision has been compacted"},
    {kFutureRevision, kOutOfRange, "etcdserver: mvcc: required revision is a future revision"},
    {kEmptyWatchRange, kInvalidArgument, "mvcc: watcher range is empty"},
    {kDuplicateWatchId, kAlreadyExists, "mvcc: duplicate watch ID provided on the WatchStream"},
    {kLeaseNotFound, kNotFound, "etcdserver: requested lease not found"},
    {kLeaseExists, kFailedPrecondition, "etcdserver: lease already exists"},
    {kLeaseTtlTooLarge, kOutOfRange, "etcdserver: too large lease TTL"},
    {kTooManyRequests, kResourceExhausted, "etcdserver: too many requests"},
    {kStopped, kUnavailable, "etcdserver: server stopped"},
    {kNoSpace, kResourceExhausted, "etcdserver: mvcc: database space exceeded"},
    {kCorrupt, kDataLoss, "etcdserver: corrupt cluster"},
};

}  // namespace

absl::Status ToWire(const absl::Status& status) {
  const std::optional<Error> error = ErrorOf(status);
  for (const Row& row : kRows) {
    if (row.error == error) return {row.code, row.text};
  }
  return status;
}

absl::Status ToWire(ClusterError error) {
  switch (error) {
    case ClusterError::kMemberNotFound:
      return {kNotFound, "etcdserver: member not found"};
    case ClusterError::kBadMemberUrls:
      return {kInvalidArgument, "etcdserver: given member URLs are invalid"};
    case ClusterError::kLastMember:
      return {kUnknown, "etcdserver: re-configuration failed due to not enough started members"};
    case ClusterError::kNotALearner:
      return {kFailedPrecondition, "etcdserver: can only promote a learner member"};
    case ClusterError::kBadTransferee:
      return {kFailedPrecondition, "etcdserver: bad leader transferee"};
    case ClusterError::kBadDowngradeFormat:
      return {kInvalidArgument, "etcdserver: wrong downgrade target version format"};
    case ClusterError::kBadDowngradeTarget:
      return {kInvalidArgument, "etcdserver: invalid downgrade target version"};
  }
  return {kUnknown, "unknown error"};
}

absl::Status FromWire(const absl::Status& status) {
  for (const Row& row : kRows) {
    if (status.message() == row.text) return MakeError(row.error);
  }
  return status;
}

}  // namespace skiff
