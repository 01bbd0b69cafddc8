#include <csignal>

#include "loads/keys.h"
#include "loads/loads.h"

namespace skiff::bench {

Round Restart(Served& server) {
  return [&server](Time::duration) -> Figures {
    const Time::duration time = server.Restart(SIGTERM);
    Settle(server.pid());
    return {{Milliseconds(time), Unit::kMilliseconds},
            {MemoryMiB(server.pid(), "VmRSS"), Unit::kMiB}};
  };
}

// Each side takes the same number of puts just before the kill, so both have as much to recover.
Round RestartAfterKill(Served& server) {
  return [&server](Time::duration) -> Figures {
    const auto client = server.Connect();
    Drive(server, *client, kInFlight, Exactly(server.settings.Scaled(30'000)),
          [&](int64_t, Done done) { PutAny(server, *client, std::move(done)); });
    return {{Milliseconds(server.Restart(SIGKILL)), Unit::kMilliseconds}};
  };
}

}  // namespace skiff::bench
