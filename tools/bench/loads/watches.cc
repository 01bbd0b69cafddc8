// Rates are of events delivered. A latency runs from the sending of a put to a message that ends
// with it.

#include <cstring>

#include "loads/drive.h"
#include "loads/loads.h"

namespace skiff::bench {
namespace {

// The value starts with the time.
void PutStamped(H2Client& client, const std::string& key, Done done) {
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
        Require(IsCreation(message), "a watch is created");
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

  void BeginRound(const Served& server) {
    watch = Stopwatch(server.pid());
    events = 0;
  }

  // Waits until the round has had exactly so many events.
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

// Each watcher has a stream of its own. A round is a number of puts and not a time, since a server
// may take puts far faster than it delivers them.
Round WatchOnePrefix(Served& server) {
  constexpr int kPutsPerSecond = 1000;
  const int64_t watchers = server.settings.Scaled(1000);
  const auto client = server.Connect();
  const auto audience = std::make_shared<Audience>(server);
  for (int64_t i = 0; i < watchers; ++i) {
    H2Client::Send(client->Stream(kWatch, audience->receiver()), WatchOf("/fan/", "/fan0"));
  }
  client->RunUntil([&] { return audience->created == watchers; });
  return [&server, client, audience, watchers](Time::duration length) -> Figures {
    const int64_t puts = std::max<int64_t>(kPutsPerSecond * Seconds(length), 1);
    audience->BeginRound(server);
    Drive(server, *client, kInFlight, Exactly(puts), [&](int64_t number, Done done) {
      PutStamped(*client, Key("/fan/", number), std::move(done));
    });
    return {audience->Await(*client, watchers * puts)};
  };
}

// The watchers share a stream on each connection, as those of one etcd client do.
Round WatchAKeyEach(Served& server) {
  const int64_t watchers = server.settings.Scaled(10'000);
  const auto client = server.Connect();
  const auto audience = std::make_shared<Audience>(server);
  for (int stream = 0; stream < kConnections; ++stream) {
    H2Client::Call& call = client->Stream(kWatch, audience->receiver());
    for (int64_t i = stream; i < watchers; i += kConnections) {
      H2Client::Send(call, WatchOf(Key("/each/", i)));
    }
  }
  client->RunUntil([&] { return audience->created == watchers; });
  return [&server, client, audience, watchers](Time::duration length) -> Figures {
    audience->BeginRound(server);
    const Figure puts = Drive(server, *client, kInFlight, For(length), [&](int64_t, Done done) {
      PutStamped(*client, Key("/each/", Random(watchers)), std::move(done));
    });
    return {audience->Await(*client, puts.count)};
  };
}

Round ReplayHistory(Served& server) {
  const int64_t revisions = server.settings.Scaled(20'000);
  const auto writer = server.Connect();
  const int64_t first = NewestRevision(*writer) + 1;
  Drive(server, *writer, kInFlight, Exactly(revisions), [&](int64_t number, Done done) {
    PutStamped(*writer, Key("/replay/", number), std::move(done));
  });
  return [&server, revisions, first](Time::duration length) -> Figures {
    const auto client = server.Connect(1);
    Audience audience(server);
    Figure figure;
    do {
      H2Client::Send(client->Stream(kWatch, audience.receiver()),
                     WatchOf("/replay/", "/replay0", first));
      figure = audience.Await(*client, figure.count + revisions);
    } while (audience.watch.elapsed() < length);
    figure.p50_ms = figure.p99_ms = 0;  // They would only give the age of the history.
    return {figure};
  };
}

}  // namespace skiff::bench
