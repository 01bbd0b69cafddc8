// The one table between Skiff's refusals and etcd's codes and texts. Clients go by the exact text.
#pragma once

#include <absl/status/status.h>

namespace skiff {

// The status as etcd would send it. One that etcd has no words for is left as it is.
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

// The reverse of the first, for a client.
absl::Status FromWire(const absl::Status& status);

}  // namespace skiff
