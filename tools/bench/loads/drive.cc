#include "loads/drive.h"

namespace skiff::bench {

Figure Drive(const Served& server, H2Client& client, int in_flight,
             const std::function<bool(int64_t)>& goes_on, const Sender& send) {
  struct Loop {
    void Next() {
      if (!goes_on(sent)) return;
      send(sent++, [this, start = Time::now()] {
        watch.Note(start);
        ++ended;
        Next();
      });
    }

    const std::function<bool(int64_t)>& goes_on;
    const Sender& send;
    Stopwatch watch;
    int64_t sent = 0;
    int64_t ended = 0;
  } loop{goes_on, send, Stopwatch(server.pid())};
  while (in_flight-- > 0) loop.Next();
  client.RunUntil([&] { return loop.ended == loop.sent; });
  return loop.watch.Rate(loop.ended);
}

void Transact(const Served& server, int64_t count,
              const std::function<std::string(int64_t)>& operation,
              const std::function<void(int64_t, int64_t)>& on_done) {
  const auto client = server.Connect();
  const int64_t txns = (count + kKeysPerTxn - 1) / kKeysPerTxn;
  Drive(server, *client, kConnections, Exactly(txns), [&](int64_t number, Done done) {
    const int64_t first = number * kKeysPerTxn;
    const int64_t end = std::min(first + kKeysPerTxn, count);
    std::string txn;
    for (int64_t i = first; i < end; ++i) txn += operation(i);
    client->Unary(kTxn, txn, [&, first, end, done = std::move(done)](std::string_view reply) {
      std::string_view last;
      Require(CountFields(reply, 3, last) == end - first, "each operation is answered");
      const int64_t revision = RevisionOf(reply);
      for (int64_t i = first; on_done && i < end; ++i) on_done(i, revision);
      done();
    });
  });
}

int64_t NewestRevision(H2Client& client) {
  return RevisionOf(client.Ask(kRange, Message({{1, "any"}})));
}

}  // namespace skiff::bench
