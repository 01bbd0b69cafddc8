// api/wire holds what the client and the server share, and knows of no transport. This is the only
// table between Skiff's errors and etcd's codes and texts. Clients match on the exact text.
#pragma once

#include <absl/status/status.h>

namespace skiff {

// Returns the status as etcd would send it. One that etcd has no equivalent for is unchanged.
absl::Status ToWire(const absl::Status& status);

// Refusals that exist only on the wire, since the library has no cluster to manage.
enum class ClusterError {
  kMemberNotFound,
  kBadMemberUrls,
  kLastMember,
  kNotALearner,
  kBadTransferee,
  kBadDowngradeFormat,
  kBadDowngradeTarget,
};
absl::Status ToWire(ClusterError error);

// Turns etcd's status back into Skiff's error, for a client.
absl::Status FromWire(const absl::Status& status);

}  // namespace skiff
