// What a server takes from its machine: memory, descriptors, disk writes and idle CPU.

#include <thread>

#include "loads/keys.h"
#include "loads/loads.h"

namespace skiff::bench {
namespace {

// The disk writes and the CPU of the server, for each second that `work` takes.
Figures Usage(const Served& server, const std::function<void()>& work) {
  const double written_kib = WrittenKiB(server.pid());
  const double cpu_seconds = CpuSeconds(server.pid());
  const Time::time_point start = Time::now();
  work();
  const double seconds = Seconds(Time::now() - start);
  return {
      {(WrittenKiB(server.pid()) - written_kib) / seconds, Unit::kKiBPerSecond},
      {1000 * (CpuSeconds(server.pid()) - cpu_seconds) / seconds, Unit::kCpuMillisecondsPerSecond}};
}

}  // namespace

// The peak is since the last restart, so it also covers the rows that have run since then.
Round PeakMemory(Served& server) {
  return [&server](Time::duration length) -> Figures {
    Get(server)(length);
    Put(server)(length);
    return {{MemoryMiB(server.pid(), "VmHWM"), Unit::kMiB}};
  };
}

Round Idle(Served& server) {
  return [&server](Time::duration length) {
    Settle(server.pid());  // Timers that fell due while it was suspended fire now.
    return Usage(server, [length] { std::this_thread::sleep_for(length); });
  };
}

Round PutSlowly(Served& server) {
  constexpr std::chrono::milliseconds kGap{500};
  return [&server, client = server.Connect(1), kGap](Time::duration length) {
    const auto put = [&] {
      const Time::time_point next = Time::now() + kGap;
      bool is_done = false;
      PutAny(server, *client, [&] { is_done = true; });
      client->RunUntil([&] { return is_done; });
      std::this_thread::sleep_until(next);
    };
    put();  // The first write after a start may set up files.
    return Usage(server, [&] {
      for (const Time::time_point end = Time::now() + length; Time::now() < end;) put();
    });
  };
}

// Each connection has one stream, with five watches of a key each. Every watch gets one event.
Round ManyConnections(Served& server) {
  return [&server](Time::duration) -> Figures {
    constexpr int64_t kWatchesEach = 5;
    const int64_t connections = server.settings.Scaled(2000);
    const int64_t watches = connections * kWatchesEach;
    const int64_t descriptors_before = OpenDescriptors(server.pid());
    const auto client = server.Connect(connections, Transport::kTls);
    int64_t created = 0;
    int64_t events = 0;
    for (int64_t first = 0; first < watches; first += kWatchesEach) {
      H2Client::Call& stream = client->Stream(kWatch, [&](std::string_view reply) {
        std::string_view last;
        const int64_t count = CountFields(reply, kEventsField, last);
        Require(count > 0 || IsCreation(reply), "a watch is created");
        events += count;
        if (count == 0) ++created;
      });
      for (int64_t i = 0; i < kWatchesEach; ++i) H2Client::Send(stream, WatchOf(Key(first + i)));
    }
    client->RunUntil([&] { return created == watches; });
    const auto descriptors =
        static_cast<double>(OpenDescriptors(server.pid()) - descriptors_before);

    Transact(server, watches, [](int64_t i) { return TxnPut(Key(i), Noise(kValueBytes)); });
    client->RunUntil([&] { return events >= watches; });
    Require(events == watches, "each event comes once");
    Settle(server.pid());
    return {{descriptors / connections, Unit::kNumber},
            {MemoryMiB(server.pid(), "VmRSS"), Unit::kMiB}};
  };
}

}  // namespace skiff::bench
