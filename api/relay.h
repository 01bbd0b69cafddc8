// gRPC's own TLS takes one list of cipher suites for the whole process, and swaps in rotated files
// unchecked. So we decrypt its connections, and relay each to it through a pair of unix sockets.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "api/event_loop.h"
#include "api/socket.h"
#include "raftless/caller.h"
#include "store/mutex.h"

namespace skiff {

// Who is behind each relay. All that gRPC tells a call of its connection is the peer's address, so
// a relay gives its socket a name, and lists it here. Any thread may call.
class RelayedClients {
 public:
  // Lists the client for as long as it is held, which must not be longer than this lives.
  using Listing = std::shared_ptr<void>;

  // Null if the socket cannot be named.
  Listing Add(const Socket& relay_end, const std::string& common_name);
  // `peer` is as gRPC spells it. Null if it is not listed.
  std::shared_ptr<const Credentials> Find(const std::string& peer) const;

  // Whether an accepted connection comes from an address that gRPC could take for a relay's.
  static bool IsImpostor(const Socket& connection);

 private:
  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Credentials>> by_peer_
      ABSL_GUARDED_BY(mutex_);
};

// Copies bytes both ways until either side closes.
std::shared_ptr<LoopSession> MakeRelay(EventLoop& loop, std::unique_ptr<Connection> client,
                                       std::unique_ptr<Connection> server,
                                       RelayedClients::Listing listing);

}  // namespace skiff
