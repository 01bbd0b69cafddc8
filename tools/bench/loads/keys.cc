#include "loads/keys.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "loads/loads.h"

namespace skiff::bench {
namespace {

// Reads every key once. Otherwise whichever row came first would mostly measure how fast the
// caches fill, the system's among them.
void ReadEverything(Served& server) {
  constexpr int64_t kKeysPerCall = 5000;
  const auto client = server.Connect(1);
  for (int64_t first = 0; first < server.keys(); first += kKeysPerCall) {
    const std::string reply =
        client->Ask(kRange, Message({{1, Key(first)}, {2, Key(first + kKeysPerCall)}}));
    Require(FieldOf(reply, 4).value == std::min(kKeysPerCall, server.keys() - first),
            "a range has all its keys");
  }
}

Round GetWith(Served& server, Transport transport) {
  ReadEverything(server);
  const auto client = server.Connect(kConnections, transport);
  return [&server, client](Time::duration length) -> Figures {
    return {Drive(server, *client, kInFlight, For(length), [&](int64_t, Done done) {
      const int64_t key = Random(server.keys());
      client->Unary(kRange, Message({{1, Key(key)}}),
                    [&server, key, done = std::move(done)](std::string_view reply) {
                      const std::string_view kv = FieldOf(reply, 2).bytes;
                      Require(FieldOf(kv, 3).value == server.modified[key] &&
                                  FieldOf(kv, 5).bytes.size() >= kValueBytes,
                              "a get gives the newest version");
                      done();
                    });
    })};
  };
}

Round PutWith(Served& server, Transport transport, int in_flight) {
  const auto client = server.Connect(std::min(in_flight, kConnections), transport);
  return [&server, client, in_flight](Time::duration length) -> Figures {
    const int64_t before = NewestRevision(*client);
    const Figure figure = Drive(server, *client, in_flight, For(length), [&](int64_t, Done done) {
      PutAny(server, *client, std::move(done));
    });
    Require(NewestRevision(*client) == before + figure.count, "each put makes a revision");
    return {figure};
  };
}

Round CompareAndPutWith(Served& server, Transport transport) {
  const auto client = server.Connect(kConnections, transport);
  return [&server, client](Time::duration length) -> Figures {
    Updater updater(server, *client);
    return {Drive(server, *client, kInFlight, For(length),
                  [&](int64_t, Done done) { updater.UpdateAny(std::move(done)); })};
  };
}

}  // namespace

void LoadKeys(Served& server, const Contents& contents) {
  if (contents.keys == 0) return;
  // However small the run, an Updater needs more keys than there are calls in flight.
  const int64_t count = std::max<int64_t>(server.settings.Scaled(contents.keys), 2 * kInFlight);
  std::vector<int64_t> keys(count);
  std::iota(keys.begin(), keys.end(), 0);
  if (contents.is_shuffled) std::ranges::shuffle(keys, std::mt19937());
  if (contents.is_leased) {
    const std::string granted = server.Connect(1)->Ask(kGrant, Message({{1, kLongTtl.count()}}));
    server.lease = FieldOf(granted, 2).value;
  }
  server.modified.resize(count);
  Transact(
      server, count,
      [&](int64_t i) { return TxnPut(Key(keys[i]), Noise(contents.value_bytes), server.lease); },
      [&](int64_t i, int64_t revision) { server.modified[keys[i]] = revision; });
}

void PutAny(Served& server, H2Client& client, Done done) {
  const int64_t key = Random(server.keys());
  client.Unary(kPut, Message({{1, Key(key)}, {2, Noise(kValueBytes)}}),
               [&server, key, done = std::move(done)](std::string_view reply) {
                 const int64_t revision = RevisionOf(reply);
                 Require(revision > 0, "a put gives its revision");
                 server.modified[key] = std::max(server.modified[key], revision);
                 done();
               });
}

void Updater::UpdateAny(Done done) {
  constexpr int64_t kModRevision = 2;
  int64_t key = Random(server_.keys());
  while (busy_[key]) key = Random(server_.keys());
  busy_[key] = true;
  const std::string name = Key(key);
  const std::string txn =
      Message({{1, Message({{2, kModRevision}, {3, name}, {6, server_.modified[key]}})},
               {2, Message({{2, Message({{1, name}, {2, Noise(kObjectBytes)}})}})},
               {3, Message({{1, Message({{1, name}})}})}});
  client_.Unary(kTxn, txn, [this, key, done = std::move(done)](std::string_view reply) {
    Require(FieldOf(reply, 2).value == 1, "the comparison holds");
    server_.modified[key] = RevisionOf(reply);
    busy_[key] = false;
    done();
  });
}

Round Get(Served& server) { return GetWith(server, Transport::kPlain); }
Round GetByTls(Served& server) { return GetWith(server, Transport::kTls); }
Round Put(Served& server) { return PutWith(server, Transport::kPlain, kInFlight); }
Round PutByTls(Served& server) { return PutWith(server, Transport::kTls, kInFlight); }
Round PutAlone(Served& server) { return PutWith(server, Transport::kPlain, 1); }
Round CompareAndPut(Served& server) { return CompareAndPutWith(server, Transport::kPlain); }
Round CompareAndPutByTls(Served& server) { return CompareAndPutWith(server, Transport::kTls); }

}  // namespace skiff::bench
