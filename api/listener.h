#pragma once

#include <absl/status/statusor.h>

#include "api/socket.h"
#include "api/url.h"

namespace skiff {

// A listening socket, which does not block.
struct Listener {
  // Never shares a port: a second store on it would get some of the first one's clients.
  static absl::StatusOr<Listener> Open(Url url);

  Url url;  // With the port that was picked.
  Socket socket{};
};

}  // namespace skiff
