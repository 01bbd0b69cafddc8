#include <algorithm>

#include "served.h"

namespace skiff::bench {
namespace {

constexpr std::string_view kPrefix = "/key/";

int64_t Revision(H2Client& client) { return RevisionOf(client.Ask(kRange, Message({{1, "any"}}))); }

std::string PutOf(int64_t key, size_t size) {
  return Message({{1, Key(kPrefix, key)}, {2, Noise(size)}});
}

Figure PutWith(Served& server, int in_flight, Time::duration duration) {
  const auto client = server.Connect(std::min(in_flight, kConnections));
  int64_t revision = Revision(*client);
  const Figure figure =
      Drive(server, *client, in_flight, For(duration), [&](int64_t, std::function<void()> done) {
        const int64_t key = Random(server.settings.keys);
        ++revision;
        client->Unary(kPut, PutOf(key, kValueBytes),
                      [&server, key, done = std::move(done)](std::string_view reply) {
                        server.modified[key] = std::max(server.modified[key], RevisionOf(reply));
                        done();
                      });
      });
  Require(Revision(*client) == revision, "each put makes a revision");
  return figure;
}

}  // namespace

void LoadKeys(Served& server) {
  constexpr int64_t kPerTxn = 100;
  const int64_t keys = server.settings.keys;
  server.modified.resize(keys);
  const auto client = server.Connect();
  const auto has_more = [keys](int64_t sent) { return sent * kPerTxn < keys; };
  Drive(server, *client, kConnections, has_more, [&](int64_t number, std::function<void()> done) {
    const int64_t first = number * kPerTxn;
    const int64_t end = std::min(first + kPerTxn, keys);
    std::string txn;
    for (int64_t key = first; key < end; ++key)
      PutField(txn, 2, Message({{2, PutOf(key, kValueBytes)}}));
    client->Unary(kTxn, txn, [&server, first, end, done = std::move(done)](std::string_view reply) {
      std::fill(server.modified.begin() + first, server.modified.begin() + end, RevisionOf(reply));
      done();
    });
  });
}

Figure Put(Served& server) { return PutWith(server, kInFlight, server.settings.put_duration()); }
Figure PutAlone(Served& server) { return PutWith(server, 1, server.settings.duration); }

Figure Get(Served& server) {
  const auto client = server.Connect();
  return DriveForAWhile(server, *client, kInFlight, [&](int64_t, std::function<void()> done) {
    const int64_t key = Random(server.settings.keys);
    client->Unary(kRange, Message({{1, Key(kPrefix, key)}}),
                  [&server, key, done = std::move(done)](std::string_view reply) {
                    const std::string_view kv = FieldOf(reply, 2).bytes;
                    Require(FieldOf(kv, 3).value == server.modified[key] &&
                                FieldOf(kv, 5).bytes.size() >= kValueBytes,
                            "a get gives the newest version");
                    done();
                  });
  });
}

// One client, since each page starts where the last one ended. The rate is of keys.
Figure Page(Served& server) {
  constexpr int64_t kLimit = 500;
  const int64_t count = server.settings.keys / 10;
  const auto client = server.Connect(1);
  Stopwatch watch(server.pid());
  int64_t keys = 0;
  while (watch.elapsed() < server.settings.duration) {
    const int64_t first = Random(server.settings.keys - count);
    const std::string end = Key(kPrefix, first + count);
    std::string from = Key(kPrefix, first);
    for (int64_t left = count, revision = 0; left > 0; left -= kLimit) {
      const Time::time_point start = Time::now();
      const std::string page =
          client->Ask(kRange, Message({{1, from}, {2, end}, {3, kLimit}, {4, revision}}));
      watch.Note(start);
      std::string_view last;
      Require(
          CountFields(page, 2, last) == std::min(left, kLimit) && FieldOf(page, 4).value == left,
          "a page is whole, and counts the rest");
      from = std::string(FieldOf(last, 1).bytes) + '\0';
      revision = RevisionOf(page);
    }
    keys += count;
  }
  return watch.Rate(keys);
}

Figure CompareAndPut(Served& server) {
  constexpr int64_t kModRevision = 2;
  const auto client = server.Connect();
  std::vector<bool> busy(server.settings.keys);
  return Drive(server, *client, kInFlight, For(server.settings.put_duration()),
               [&](int64_t, std::function<void()> done) {
                 int64_t key = Random(server.settings.keys);
                 while (busy[key]) key = Random(server.settings.keys);
                 busy[key] = true;
                 const std::string name = Key(kPrefix, key);
                 const std::string txn = Message(
                     {{1, Message({{2, kModRevision}, {3, name}, {6, server.modified[key]}})},
                      {2, Message({{2, PutOf(key, 2048)}})},
                      {3, Message({{1, Message({{1, name}})}})}});
                 client->Unary(kTxn, txn, [&, key, done = std::move(done)](std::string_view reply) {
                   Require(FieldOf(reply, 2).value == 1, "the comparison holds");
                   server.modified[key] = RevisionOf(reply);
                   busy[key] = false;
                   done();
                 });
               });
}

}  // namespace skiff::bench
