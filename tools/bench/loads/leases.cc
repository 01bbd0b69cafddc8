#include <algorithm>
#include <deque>

#include "loads/drive.h"
#include "loads/loads.h"

namespace skiff::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPrefix = "/leased/";

// Grants leases, each with a key that has its number.
std::vector<int64_t> GrantWithKeys(Served& server, H2Client& client, int64_t count,
                                   std::chrono::seconds ttl) {
  std::vector<int64_t> ids(count);
  Drive(server, client, kInFlight, Exactly(count), [&](int64_t number, Done done) {
    client.Unary(kGrant, Message({{1, ttl.count()}}),
                 [&, number, done = std::move(done)](std::string_view reply) {
                   ids[number] = FieldOf(reply, 2).value;
                   client.Unary(kPut, Message({{1, Key(kPrefix, number)}, {3, ids[number]}}),
                                [done](std::string_view) { done(); });
                 });
  });
  return ids;
}

// One stream of keep-alives on each connection.
class Renewer {
 public:
  explicit Renewer(H2Client& client) {
    for (Stream& stream : streams_) {
      stream.call = &client.Stream(kKeepAlive, [&stream](std::string_view reply) {
        Require(FieldOf(reply, 3).value > 0, "a lease is renewed");
        const Done done = std::move(stream.waiting.front());
        stream.waiting.pop_front();
        done();
      });
    }
  }

  void Renew(int64_t id, Done done) {
    Stream& stream = streams_[turn_++ % kConnections];
    stream.waiting.push_back(std::move(done));
    H2Client::Send(*stream.call, Message({{1, id}}));
  }

 private:
  struct Stream {
    H2Client::Call* call = nullptr;
    std::deque<Done> waiting;
  };

  Stream streams_[kConnections];
  size_t turn_ = 0;
};

// Renews each lease once, `gap` after the one before, and lets it end. Gives how long after its TTL
// each key's deletion was seen, counted from the sending of the renewal.
std::vector<Time::duration> Lateness(Served& server, int64_t count, Time::duration gap) {
  const std::chrono::seconds ttl = 3s + count * 1s / 4000;  // Time to grant them all.
  const auto client = server.Connect();
  const Time::time_point start = Time::now();
  const std::vector<int64_t> ids = GrantWithKeys(server, *client, count, ttl);
  Require(Time::now() - start + count * gap < ttl, "the leases are granted well within their TTL");
  std::vector<Time::time_point> renewed(count);
  std::vector<Time::duration> lateness;
  H2Client::Call& watch = client->Stream(kWatch, [&](std::string_view message) {
    ForEachField(message, "reply", [&](const ProtoField& event) {
      if (event.number != kEventsField) return;
      const std::string key(FieldOf(FieldOf(event.bytes, 2).bytes, 1).bytes.substr(kPrefix.size()));
      lateness.push_back(Time::now() - renewed.at(std::stoll(key)) - ttl);
      Require(lateness.back() >= 0s, "no lease ends early");
    }).IgnoreError();
  });
  H2Client::Send(watch, WatchOf(kPrefix, "/leased0"));

  Renewer renewer(*client);
  for (int64_t i = 0; i < count; ++i) {
    renewed[i] = Time::now();
    renewer.Renew(ids[i], [] {});
    client->RunUntil([&] { return Time::now() >= renewed[i] + gap; });
  }
  client->RunUntil([&] { return std::ssize(lateness) == count; });
  std::ranges::sort(lateness);
  return lateness;
}

}  // namespace

Round Grant(Served& server) {
  return [&server, client = server.Connect()](Time::duration length) -> Figures {
    int64_t last = 0;
    const Figure figure = Drive(server, *client, kInFlight, For(length), [&](int64_t, Done done) {
      client->Unary(kGrant, Message({{1, 3600}}),
                    [&last, done = std::move(done)](std::string_view reply) {
                      const int64_t id = FieldOf(reply, 2).value;
                      Require(std::exchange(last, id) != id, "each lease is new");
                      done();
                    });
    });
    const std::string lease = client->Ask(kTimeToLive, Message({{1, last}}));
    Require(FieldOf(lease, 4).value == 3600, "a lease exists");
    return {figure};
  };
}

Round KeepAlive(Served& server) {
  const auto client = server.Connect();
  const std::vector<int64_t> ids =
      GrantWithKeys(server, *client, server.settings.Scaled(10'000), kLongTtl);
  const auto renewer = std::make_shared<Renewer>(*client);
  return [&server, client, ids, renewer](Time::duration length) -> Figures {
    return {Drive(server, *client, kInFlight, For(length), [&](int64_t, Done done) {
      renewer->Renew(ids[Random(std::ssize(ids))], std::move(done));
    })};
  };
}

Round ExpireOneByOne(Served& server) {
  return [&server](Time::duration) -> Figures {
    const std::vector<Time::duration> lateness = Lateness(server, server.settings.Scaled(500), 3ms);
    return {{Milliseconds(lateness[lateness.size() * 99 / 100]), Unit::kMilliseconds}};
  };
}

Round ExpireTogether(Served& server) {
  return [&server](Time::duration) -> Figures {
    const Time::duration last = Lateness(server, server.settings.Scaled(10'000), 0ms).back();
    return {{Milliseconds(last), Unit::kMilliseconds}};
  };
}

}  // namespace skiff::bench
