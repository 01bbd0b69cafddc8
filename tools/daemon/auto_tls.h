#pragma once

#include <absl/status/status.h>

#include "daemon/config.h"

namespace skiff {

// Points the server at a self-signed certificate in the data directory, where etcd keeps its own.
// Makes one for the hosts served, unless one that has not expired is there.
absl::Status UseSelfSignedCertificate(Config& config);

}  // namespace skiff
