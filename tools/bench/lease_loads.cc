#include <algorithm>
#include <deque>

#include "served.h"

namespace skiff::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kGrant = "/etcdserverpb.Lease/LeaseGrant";
constexpr std::string_view kKeepAlive = "/etcdserverpb.Lease/LeaseKeepAlive";
constexpr std::string_view kPrefix = "/leased/";

// Grants leases, each with a key that has its number.
std::vector<int64_t> GrantWithKeys(Served& server, H2Client& client, int64_t count,
                                   std::chrono::seconds ttl) {
  std::vector<int64_t> ids(count);
  DriveExactly(server, client, count, [&](int64_t number, std::function<void()> done) {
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
        const std::function<void()> done = std::move(stream.waiting.front());
        stream.waiting.pop_front();
        done();
      });
    }
  }

  void Renew(int64_t id, std::function<void()> done) {
    Stream& stream = streams_[turn_++ % kConnections];
    stream.waiting.push_back(std::move(done));
    H2Client::Send(*stream.call, Message({{1, id}}));
  }

 private:
  struct Stream {
    H2Client::Call* call = nullptr;
    std::deque<std::function<void()>> waiting;
  };

  Stream streams_[kConnections];
  size_t turn_ = 0;
};

// Renews each lease once, `gap` after the one before, and lets it end. Gives how long after its TTL
// each key's deletion was seen, counted from the sending of the renewal.
std::vector<Time::duration> Lateness(Served& server, int64_t count, Time::duration gap) {
  const std::chrono::seconds ttl = 3s + count * 1s / 1500;  // Time to grant them all.
  const auto client = server.Connect();
  const Time::time_point start = Time::now();
  const std::vector<int64_t> ids = GrantWithKeys(server, *client, count, ttl);
  Require(Time::now() - start + count * gap < ttl, "the leases are granted well within their TTL");
  std::vector<Time::time_point> renewed(count);
  std::vector<Time::duration> lateness;
  H2Client::Call& watch = client->Stream(kWatch, [&](std::string_view message) {
    ForEachField(message, "reply", [&](const ProtoField& event) {
      if (event.number != 11) return;
      const std::string key(FieldOf(FieldOf(event.bytes, 2).bytes, 1).bytes.substr(kPrefix.size()));
      lateness.push_back(Time::now() - renewed.at(std::stoll(key)) - ttl);
      Require(lateness.back() >= 0s, "no lease ends early");
    }).IgnoreError();
  });
  H2Client::Send(watch, Message({{1, Message({{1, kPrefix}, {2, "/leased0"}})}}));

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

Figure Grant(Served& server) {
  const auto client = server.Connect();
  int64_t last = 0;
  const Figure figure =
      DriveForAWhile(server, *client, kInFlight, [&](int64_t, std::function<void()> done) {
        client->Unary(
            kGrant, Message({{1, 3600}}), [&last, done = std::move(done)](std::string_view reply) {
              Require(std::exchange(last, FieldOf(reply, 2).value) != FieldOf(reply, 2).value,
                      "each lease is new");
              done();
            });
      });
  const std::string left = client->Ask("/etcdserverpb.Lease/LeaseTimeToLive", Message({{1, last}}));
  Require(FieldOf(left, 4).value == 3600, "a lease exists");
  return figure;
}

Figure KeepAlive(Served& server) {
  const auto client = server.Connect();
  const std::vector<int64_t> ids =
      GrantWithKeys(server, *client, server.settings.Scaled(10'000), 1h);
  Renewer renewer(*client);
  return DriveForAWhile(server, *client, kInFlight, [&](int64_t, std::function<void()> done) {
    renewer.Renew(ids[Random(std::ssize(ids))], std::move(done));
  });
}

Figure ExpireOneByOne(Served& server) {
  const std::vector<Time::duration> lateness = Lateness(server, server.settings.Scaled(500), 3ms);
  return {Milliseconds(lateness[lateness.size() * 99 / 100]), "ms"};
}

Figure ExpireTogether(Served& server) {
  return {Milliseconds(Lateness(server, server.settings.Scaled(10'000), 0ms).back()), "ms"};
}

}  // namespace skiff::bench
