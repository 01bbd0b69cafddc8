// The one table between Skiff's refusals and etcd's codes and texts. Clients go by the exact text.
#pragma once

#include <absl/status/status.h>

namespace skiff {

// The status as etcd would send it. One that etcd has no words for is left as it is.
absl::Status ToWire(const absl::Status& status);

// The reverse, for a client.
absl::Status FromWire(const absl::Status& status);

}  // namespace skiff
