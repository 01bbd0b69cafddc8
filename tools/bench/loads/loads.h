// The workloads of a server. Each does its setting up when it is called, outside any round, and
// gives the function that runs a round. None knows which server it has.
#pragma once

#include <chrono>

#include "rounds.h"
#include "served.h"

namespace skiff::bench {

inline constexpr int64_t kPageKeys = 500;
// Outlasts any run, although a lease may age while its server is suspended.
inline constexpr std::chrono::seconds kLongTtl = std::chrono::hours(24 * 7);

// In keys.cc.
Round Get(Served& server);
Round GetByTls(Served& server);
Round Put(Served& server);
Round PutByTls(Served& server);
Round PutAlone(Served& server);
Round CompareAndPut(Served& server);
Round CompareAndPutByTls(Served& server);

// In ranges.cc.
Round Page(Served& server);
Round Count(Served& server);
Round FirstPage(Served& server);

// In kubernetes.cc.
Round KubernetesMix(Served& server);

// In watches.cc.
Round WatchOnePrefix(Served& server);
Round WatchAKeyEach(Served& server);
Round ReplayHistory(Served& server);

// In leases.cc.
Round Grant(Served& server);
Round KeepAlive(Served& server);
Round ExpireOneByOne(Served& server);
Round ExpireTogether(Served& server);

// In deletions.cc.
Round DeleteAll(Served& server);  // The time, and the peak of memory.
Round RevokeAll(Served& server);  // The same.
Round FirstKey(Served& server);  // Of a fresh prefix, of a used one, and the second over the first.

// In restarts.cc.
Round Restart(Served& server);  // The time, and the memory afterwards.
Round RestartAfterKill(Served& server);

// In footprint.cc.
Round PeakMemory(Served& server);
Round Idle(Served& server);             // Disk writes, and CPU.
Round PutSlowly(Served& server);        // The same.
Round ManyConnections(Served& server);  // Descriptors for each, and memory.

}  // namespace skiff::bench
