// The half of skiff.v1.Inspect that looks at the server's clients.
#include <skiff/error.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "api/clients/client_table.h"
#include "api/clients/traffic_meter.h"
#include "api/rpc/server_context.h"
#include "api/services/client_conversion.h"
#include "api/services/services.h"
#include "raftless/requests/inspect/limits.h"
#include "skiff/proto/skiff_inspect.pb.h"
#include "store/base/status_macros.h"
#include "store/base/thread_pool.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxBacklog = 32;
// A reply may have 20,000 watches, and a key may be over a megabyte.
constexpr size_t kMaxWatchKeyBytes = 256;

void ToWire(const Traffic& traffic, v1::Traffic& message) {
  message.set_calls(traffic.calls);
  message.set_received_bytes(traffic.received_bytes);
  message.set_sent_bytes(traffic.sent_bytes);
  message.set_refusals(traffic.refusals);
  message.set_mean_latency_us(traffic.latency / std::max<int64_t>(traffic.timed_calls, 1) / 1us);
  message.set_max_latency_us(traffic.max_latency / 1us);
}

void ToWire(const ClientTable::Row& row, v1::Connection& message) {
  ToWire(row.client, *message.mutable_client());
  message.set_connected_at(row.connected_at.time_since_epoch() / 1ms);
  message.set_watch_count(row.watch_count);
  for (const auto& [watch, revisions] : row.watches) {
    v1::WatchSummary& summary = *message.add_watches();
    summary.set_key(watch->request.keys.key.substr(0, kMaxWatchKeyBytes));
    summary.set_range_end(watch->request.keys.end.substr(0, kMaxWatchKeyBytes));
    summary.set_revisions_behind(revisions);
  }
  message.set_lease_count(row.lease_count);
  for (const LeaseId lease : row.leases) message.add_leases(lease.value);
}

absl::StatusOr<std::string> Top(ServerContext& context, int64_t asked) {
  SKIFF_ASSIGN(const size_t limit, inspect::RowsFor(asked, /*default_rows=*/20, /*max_rows=*/100));
  const TrafficMeter::Report report = context.traffic->Top(TrafficMeter::Time::now(), limit);
  v1::TopResponse message;
  message.set_window_ms(std::chrono::ceil<std::chrono::milliseconds>(report.window).count());
  ToWire(report.total, *message.mutable_total());
  for (const auto& [client, traffic] : report.clients) {
    v1::ClientTraffic& row = *message.add_clients();
    ToWire(client, *row.mutable_client());
    ToWire(traffic, *row.mutable_traffic());
  }
  for (const auto& [prefix, traffic] : report.prefixes) {
    v1::PrefixTraffic& row = *message.add_prefixes();
    row.set_name(prefix);
    ToWire(traffic, *row.mutable_traffic());
  }
  message.set_lifetime_calls(report.lifetime.calls);
  message.set_lifetime_timed_calls(report.lifetime.timed_calls);
  message.set_lifetime_latency_us(report.lifetime.latency / 1us);
  return Serialize(message);
}

absl::StatusOr<std::string> Clients(ServerContext& context, int64_t asked) {
  SKIFF_ASSIGN(const size_t limit, inspect::RowsFor(asked));
  const ClientTable::Report report = context.clients->List(limit, [&](LeaseId lease) {
    return !context.engine->leases().Ended(lease).stop_requested();
  });
  v1::ClientsResponse message;
  for (const ClientTable::Row& row : report.rows) ToWire(row, *message.add_connections());
  message.set_more_connections(report.more_rows);
  return Serialize(message);
}

// A report takes no permit, since it is wanted most when the node is overloaded. Reports wait for
// each other instead, on a thread of their own.
template <typename Request>
Method Report(const char* path, const std::shared_ptr<ThreadPool>& pool,
              absl::StatusOr<std::string> (*build)(ServerContext&, int64_t limit)) {
  const auto post = [pool, build](ServerContext& context, const Caller& caller,
                                  std::string_view bytes, Reply reply) {
    Request request;
    if (absl::Status parsed = Parse(bytes, request); !parsed.ok()) return reply(std::move(parsed));
    const AuthDecision decision = context.engine->authorizer().ForAdmin(caller);
    if (!decision.status().ok()) return reply(decision.status());
    const ClientAccount* const client = caller.account.get();
    if (pool->IsFullFor(client, kMaxBacklog) ||
        !context.engine->admission().memory().MayGrow(client)) {
      return reply(MakeError(Error::kTooManyRequests));
    }
    pool->Post(
        [build, &context, caller, limit = request.limit(), reply = std::move(reply)]() mutable {
          if (absl::Status wanted = CheckStillWanted(caller); !wanted.ok()) return reply(wanted);
          reply(build(context, limit));
        },
        client);
  };
  return {.path = path, .unary = post};
}

}  // namespace

Methods InspectClientsService() {
  const auto pool = std::make_shared<ThreadPool>("skiff-clients", 1);
  return {Report<v1::TopRequest>("/skiff.v1.Inspect/Top", pool, Top),
          Report<v1::ClientsRequest>("/skiff.v1.Inspect/Clients", pool, Clients)};
}

}  // namespace skiff
