// Rates are of events delivered. A latency runs from the sending of a put to a message that ends
// with it.

#include <cstring>

#include "served.h"

namespace skiff::bench {
namespace {

constexpr int kEventsField = 11;

std::string Create(std::string_view key, std::string_view end = {}, int64_t start_revision = 0) {
  return Message({{1, Message({{1, key}, {2, end}, {3, start_revision}})}});
}

// The value starts with the time.
void PutStamped(H2Client& client, const std::string& key, std::function<void()> done) {
  const Time::time_point now = Time::now();
  std::string value(Noise(kValueBytes));
  std::memcpy(value.data(), &now, sizeof now);
  client.Unary(kPut, Message({{1, key}, {2, value}}),
               [done = std::move(done)](std::string_view) { done(); });
}

struct Audience {
  explicit Audience(const Served& server) : watch(server.pid()) {}

  H2Client::Receiver receiver() {
    return [this](std::string_view message) {
      std::string_view last;
      const int64_t count = CountFields(message, kEventsField, last);
      events += count;
      if (count == 0) {
        Require(FieldOf(message, 3).value == 1 && FieldOf(message, 4).value == 0,
                "a watch is created");
        ++created;
        return;
      }
      const std::string_view value = FieldOf(FieldOf(last, 2).bytes, 5).bytes;
      Require(value.size() == kValueBytes, "an event has its value");
      Time::time_point sent;
      std::memcpy(&sent, value.data(), sizeof sent);
      watch.Note(sent);
    };
  }

  // Waits for exactly so many events.
  Figure Await(H2Client& client, int64_t wanted) {
    client.RunUntil([&] { return events >= wanted; });
    Require(events == wanted, "each event comes once");
    return watch.Rate(events);
  }

  Stopwatch watch;
  int64_t created = 0;
  int64_t events = 0;
};

}  // namespace

// Each watcher has a stream of its own.
Figure WatchOnePrefix(Served& server) {
  const int64_t watchers = server.settings.Scaled(1000);
  const int64_t puts = server.settings.Scaled(4000);
  const auto client = server.Connect();
  Audience audience(server);
  for (int64_t i = 0; i < watchers; ++i) {
    H2Client::Send(client->Stream(kWatch, audience.receiver()), Create("/fan/", "/fan0"));
  }
  client->RunUntil([&] { return audience.created == watchers; });
  audience.watch = Stopwatch(server.pid());
  DriveExactly(server, *client, puts, [&](int64_t number, std::function<void()> done) {
    PutStamped(*client, Key("/fan/", number), std::move(done));
  });
  return audience.Await(*client, watchers * puts);
}

// The watchers share a stream on each connection, as those of one etcd client do.
Figure WatchAKeyEach(Served& server) {
  const int64_t watchers = server.settings.Scaled(10'000);
  const auto client = server.Connect();
  Audience audience(server);
  for (int stream = 0; stream < kConnections; ++stream) {
    H2Client::Call& call = client->Stream(kWatch, audience.receiver());
    for (int64_t i = stream; i < watchers; i += kConnections)
      H2Client::Send(call, Create(Key("/each/", i)));
  }
  client->RunUntil([&] { return audience.created == watchers; });
  audience.watch = Stopwatch(server.pid());
  int64_t puts = 0;
  DriveForAWhile(server, *client, kInFlight, [&](int64_t, std::function<void()> done) {
    ++puts;
    PutStamped(*client, Key("/each/", Random(watchers)), std::move(done));
  });
  return audience.Await(*client, puts);
}

Figure ReplayHistory(Served& server) {
  const int64_t revisions = server.settings.Scaled(100'000);
  const auto client = server.Connect();
  const int64_t first = RevisionOf(client->Ask(kRange, Message({{1, "any"}}))) + 1;
  DriveExactly(server, *client, revisions, [&](int64_t number, std::function<void()> done) {
    PutStamped(*client, Key("/replay/", number), std::move(done));
  });
  Settle(server.pid());
  Audience audience(server);
  Figure figure;
  for (int64_t round = 1; audience.watch.elapsed() < server.settings.duration; ++round) {
    H2Client::Send(client->Stream(kWatch, audience.receiver()),
                   Create("/replay/", "/replay0", first));
    figure = audience.Await(*client, round * revisions);
  }
  return {.value = figure.value, .cpu_us = figure.cpu_us};
}

}  // namespace skiff::bench
