// Deleting many keys, and reading where they were.

#include <optional>
#include <stdexcept>

#include "loads/drive.h"
#include "loads/loads.h"

namespace skiff::bench {
namespace {

// Gives nothing if the server says that the request timed out.
std::optional<std::string> TryAsk(const Served& server, std::string_view method,
                                  const std::string& request) try {
  return server.Connect(1)->Ask(method, request);
} catch (const std::runtime_error& error) {
  if (std::string_view(error.what()).find("timed out") == std::string_view::npos) throw;
  return std::nullopt;
}

bool IsGone(const Served& server, int64_t key) {
  const std::optional<std::string> reply = TryAsk(server, kRange, Message({{1, Key(key)}}));
  return reply.has_value() && FieldOf(*reply, 2).bytes.empty();
}

// Times a request that removes every loaded key. etcd stops waiting for a write after seven seconds
// but goes on with it, so the time runs until a get finds the last key gone.
Figures RemoveAll(const Served& server, std::string_view method, const std::string& request) {
  ResetPeakMemory(server.pid());
  Stopwatch watch(server.pid());
  const bool is_answered = TryAsk(server, method, request).has_value();
  while (!IsGone(server, server.keys() - 1)) {
    Require(!is_answered && watch.elapsed() < std::chrono::minutes(5), "the keys are gone");
  }
  const double milliseconds = Milliseconds(watch.elapsed());
  Figure time = watch.Rate(server.keys());
  time.value = milliseconds;
  time.unit = Unit::kMilliseconds;
  // Counting what is left would cost the server enough to show in the row, so this is a sample.
  for (int i = 0; i < 20; ++i) Require(IsGone(server, Random(server.keys())), "the keys are gone");
  Settle(server.pid());
  return {time, {MemoryMiB(server.pid(), "VmHWM"), Unit::kMiB}};
}

// The median time to find the first key of a prefix, which must have the number `first`.
Figure TimeFirstKey(const Served& server, H2Client& client, const std::string& prefix,
                    int64_t first, Time::duration length) {
  const std::string request = Message({{1, prefix}, {2, prefix + "~"}, {3, 1}});
  const std::string key = Key(prefix, first);
  Figure figure = Drive(server, client, 1, For(length), [&](int64_t, Done done) {
    client.Unary(kRange, request, [&key, done = std::move(done)](std::string_view reply) {
      Require(FieldOf(FieldOf(reply, 2).bytes, 1).bytes == key, "the first key is found");
      done();
    });
  });
  figure.value = figure.p50_ms;
  figure.unit = Unit::kMilliseconds;
  return figure;
}

}  // namespace

Round DeleteAll(Served& server) {
  return [&server](Time::duration) {
    return RemoveAll(server, kDeleteRange, Message({{1, Key(0)}, {2, Key(server.keys())}}));
  };
}

Round RevokeAll(Served& server) {
  return [&server](Time::duration) {
    return RemoveAll(server, kRevoke, Message({{1, server.lease}}));
  };
}

// Two queues hold the same few keys. Many others have passed through one of them, and history has
// not been compacted.
Round FirstKey(Served& server) {
  constexpr int64_t kLive = 10;
  const int64_t dead = server.settings.Scaled(100'000);
  const auto put = [](std::string_view prefix, int64_t i) {
    return TxnPut(Key(prefix, i), Noise(kValueBytes));
  };
  Transact(server, dead + kLive, [&](int64_t i) { return put("/used/", i); });
  Transact(server, dead, [](int64_t i) { return TxnDelete(Key("/used/", i)); });
  Transact(server, kLive, [&](int64_t i) { return put("/fresh/", dead + i); });
  return [&server, client = server.Connect(1), dead](Time::duration length) -> Figures {
    const Figure fresh = TimeFirstKey(server, *client, "/fresh/", dead, length / 2);
    const Figure used = TimeFirstKey(server, *client, "/used/", dead, length / 2);
    return {fresh, used, {used.value / fresh.value, Unit::kNumber}};
  };
}

}  // namespace skiff::bench
