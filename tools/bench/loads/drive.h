// Ways of sending many requests.
#pragma once

#include <functional>

#include "client/messages.h"
#include "served.h"

namespace skiff::bench {

using Done = std::function<void()>;
// Makes the request with the given number, and must have `done` called at its end.
using Sender = std::function<void(int64_t number, Done done)>;

// Keeps `in_flight` requests under way for as long as `goes_on`, and returns when all have ended.
Figure Drive(const Served& server, H2Client& client, int in_flight,
             const std::function<bool(int64_t sent)>& goes_on, const Sender& send);
// A `goes_on` for that long from now, and for at least one request.
inline auto For(Time::duration length) {
  return [end = Time::now() + length](int64_t sent) { return sent == 0 || Time::now() < end; };
}
// A `goes_on` for so many requests.
inline auto Exactly(int64_t count) {
  return [count](int64_t sent) { return sent < count; };
}

// Does `count` operations, kKeysPerTxn at a time. Each is a TxnPut() or a TxnDelete().
void Transact(const Served& server, int64_t count,
              const std::function<std::string(int64_t number)>& operation,
              const std::function<void(int64_t number, int64_t revision)>& on_done = nullptr);

int64_t NewestRevision(H2Client& client);

}  // namespace skiff::bench
