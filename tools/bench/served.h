#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "h2_client.h"
#include "measure.h"
#include "store/protobuf_fields.h"

namespace skiff::bench {

inline constexpr std::string_view kRange = "/etcdserverpb.KV/Range";
inline constexpr std::string_view kPut = "/etcdserverpb.KV/Put";
inline constexpr std::string_view kTxn = "/etcdserverpb.KV/Txn";
inline constexpr std::string_view kWatch = "/etcdserverpb.Watch/Watch";

// Messages are written and read by their field numbers, which are in api/proto.
std::string Message(
    std::initializer_list<std::pair<int, std::variant<int64_t, std::string_view>>> fields);
// The last field with that number, or an empty one.
ProtoField FieldOf(std::string_view message, int number);
// How many fields have that number. The last goes to `last`.
int64_t CountFields(std::string_view message, int number, std::string_view& last);
inline int64_t RevisionOf(std::string_view reply) {
  return FieldOf(FieldOf(reply, 1).bytes, 3).value;
}

// A server that we have started on a loopback port, with a directory of its own. Both end with it.
class Served {
 public:
  // `command` takes etcd's flags.
  Served(const Settings& settings, std::vector<std::string> command);
  ~Served();

  // Gives the time until the first reply.
  Time::duration Start();
  void Stop(int signal);

  pid_t pid() const { return pid_; }
  int port() const { return port_; }
  std::unique_ptr<H2Client> Connect(int connections = kConnections) const;

  const Settings& settings;
  std::vector<int64_t> modified;  // The revision at which each of the loaded keys last changed.

 private:
  std::vector<std::string> command_;
  const std::filesystem::path directory_;
  const int port_;
  pid_t pid_ = 0;
};

// Keeps `in_flight` requests under way for as long as `goes_on`, and returns when all have ended.
// `send` makes the request with the given number, and must have `done` called at its end.
using Sender = std::function<void(int64_t number, std::function<void()> done)>;
Figure Drive(const Served& server, H2Client& client, int in_flight,
             const std::function<bool(int64_t sent)>& goes_on, const Sender& send);
// A `goes_on` for that long from now.
inline auto For(Time::duration duration) {
  return [end = Time::now() + duration](int64_t) { return Time::now() < end; };
}
// Drive(), for the duration of a row.
Figure DriveForAWhile(const Served& server, H2Client& client, int in_flight, const Sender& send);
// Drive(), for so many requests.
Figure DriveExactly(const Served& server, H2Client& client, int64_t count, const Sender& send);

// The rows, in key_loads.cc, watch_loads.cc and lease_loads.cc.
void LoadKeys(Served& server);
Figure Get(Served& server);
Figure Page(Served& server);
Figure Put(Served& server);
Figure PutAlone(Served& server);
Figure CompareAndPut(Served& server);
Figure WatchOnePrefix(Served& server);
Figure WatchAKeyEach(Served& server);
Figure ReplayHistory(Served& server);
Figure Grant(Served& server);
Figure KeepAlive(Served& server);
Figure ExpireOneByOne(Served& server);
Figure ExpireTogether(Served& server);

}  // namespace skiff::bench
