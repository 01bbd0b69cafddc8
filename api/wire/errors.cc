#include "api/wire/errors.h"

#include <absl/strings/match.h>

#include <skiff/error.h>

#include <optional>

namespace skiff {
namespace {

struct Row {
  Error error;
  absl::StatusCode code;
  const char* text;
};

using enum absl::StatusCode;

constexpr Row kRows[] = {
    {Error::kEmptyKey, kInvalidArgument, "etcdserver: key is not provided"},
    {Error::kKeyNotFound, kInvalidArgument, "etcdserver: key not found"},
    {Error::kValueProvided, kInvalidArgument, "etcdserver: value is provided"},
    {Error::kLeaseProvided, kInvalidArgument, "etcdserver: lease is provided"},
    {Error::kTooManyOps, kInvalidArgument, "etcdserver: too many operations in txn request"},
    {Error::kDuplicateKey, kInvalidArgument, "etcdserver: duplicate key given in txn request"},
    {Error::kInvalidSort, kInvalidArgument, "etcdserver: invalid sort option"},
    {Error::kRequestTooLarge, kInvalidArgument, "etcdserver: request is too large"},
    {Error::kCompacted, kOutOfRange, "etcdserver: mvcc: required revision has been compacted"},
    {Error::kFutureRevision, kOutOfRange,
     "etcdserver: mvcc: required revision is a future revision"},
    {Error::kEmptyWatchRange, kInvalidArgument, "mvcc: watcher range is empty"},
    {Error::kDuplicateWatchId, kAlreadyExists,
     "mvcc: duplicate watch ID provided on the WatchStream"},
    {Error::kLeaseNotFound, kNotFound, "etcdserver: requested lease not found"},
    {Error::kLeaseExists, kFailedPrecondition, "etcdserver: lease already exists"},
    {Error::kLeaseTtlTooLarge, kOutOfRange, "etcdserver: too large lease TTL"},
    {Error::kTooManyRequests, kResourceExhausted, "etcdserver: too many requests"},
    {Error::kStopped, kUnavailable, "etcdserver: server stopped"},
    {Error::kNoSpace, kResourceExhausted, "etcdserver: mvcc: database space exceeded"},
    {Error::kCorrupt, kDataLoss, "etcdserver: corrupt cluster"},
    {Error::kAuthNotEnabled, kFailedPrecondition, "etcdserver: authentication is not enabled"},
    {Error::kLoginFailed, kInvalidArgument,
     "etcdserver: authentication failed, invalid user ID or password"},
    {Error::kNoIdentity, kInvalidArgument, "etcdserver: user name is empty"},
    {Error::kInvalidToken, kUnauthenticated, "etcdserver: invalid auth token"},
    {Error::kStaleToken, kInvalidArgument, "etcdserver: revision of auth store is old"},
    {Error::kUserNotFound, kFailedPrecondition, "etcdserver: user name not found"},
    {Error::kPermissionDenied, kPermissionDenied, "etcdserver: permission denied"},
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
  // gRPC's own refusal, in both its C++ and its Go wording.
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "larger than max")) {
    return MakeError(Error::kRequestTooLarge, std::string(status.message()));
  }
  return status;
}

}  // namespace skiff
