// The calls of skiff.v1.Inspect that look at the store.

#include <optional>
#include <string>
#include <utility>

#include "api/clients/client_table.h"
#include "api/rpc/server_context.h"
#include "api/services/client_conversion.h"
#include "api/services/services.h"
#include "raftless/requests/inspect/inspect_requests.h"
#include "skiff/proto/skiff_inspect.pb.h"
#include "store/base/coding.h"

namespace skiff {
namespace {

void ToWire(Usage& usage, v1::Usage& message) {
  message.set_name(std::move(usage.name));
  message.set_is_key(usage.is_key);
  message.set_keys(usage.space.keys);
  message.set_live_bytes(usage.space.live_bytes);
  message.set_history_bytes(usage.space.history_bytes);
}

void ToWire(Child& child, v1::Child& message) {
  message.set_name(std::move(child.name));
  if (!child.version) return;
  message.set_is_key(true);
  message.set_value_bytes(child.version->value_bytes);
  message.set_mod_revision(child.version->position.revision.value);
  message.set_version(child.version->version);
  message.set_lease(child.version->lease.value);
}

void ToWire(LeaseSummary& lease, v1::LeaseSummary& message) {
  message.set_id(lease.id.value);
  message.set_granted_seconds(lease.granted.count());
  message.set_remaining_seconds(lease.remaining.count());
  message.set_key_count(lease.key_count);
  for (std::string& key : lease.keys) message.add_keys(std::move(key));
}

void ToWire(LockQueue& queue, const ClientTable& clients, v1::LockQueue& message) {
  for (LockContender& contender : queue.contenders) {
    v1::Contender& row = message.has_holder() ? *message.add_waiters() : *message.mutable_holder();
    row.set_key(std::move(contender.key));
    row.set_lease(contender.lease.value);
    row.set_create_revision(contender.created.value);
    row.set_remaining_seconds(contender.remaining.count());
    if (const std::optional<ClientName> client = clients.HolderOf(contender.lease)) {
      ToWire(*client, *row.mutable_client());
    }
  }
  message.set_more_waiters(queue.more_waiters);
}

void ServeUsage(ServerContext& context, const Caller& caller, v1::UsageRequest& message,
                Reply reply) {
  context.engine->inspect().Usage(
      caller, {std::move(*message.mutable_prefix()), message.limit()},
      ReplyWith<v1::UsageResponse>(std::move(reply), [&](UsageReport& report, auto& response) {
        context.FillHeader(report.revision, *response.mutable_header());
        ToWire(report.total, *response.mutable_total());
        for (Usage& child : report.children) ToWire(child, *response.add_children());
        response.set_more_children(report.more_children);
      }));
}

// A token is the key at which the page starts.
void ServeBrowse(ServerContext& context, const Caller& caller, v1::BrowseRequest& message,
                 Reply reply) {
  BrowseRequest request{std::move(*message.mutable_prefix()), std::move(*message.mutable_search()),
                        message.limit(), std::move(*message.mutable_page_token())};
  if (!request.from.empty() && !request.from.starts_with(request.prefix)) {
    return reply(BadPageToken());
  }
  context.engine->inspect().Browse(
      caller, std::move(request),
      ReplyWith<v1::BrowseResponse>(std::move(reply), [&](BrowsePage& page, auto& response) {
        context.FillHeader(page.revision, *response.mutable_header());
        for (Child& child : page.children) ToWire(child, *response.add_children());
        response.set_next_page_token(std::move(page.next));
      }));
}

// A token is the id at which the page starts.
void ServeLeases(ServerContext& context, const Caller& caller, v1::LeasesRequest& message,
                 Reply reply) {
  LeasesRequest request{message.limit()};
  if (!message.page_token().empty()) {
    Decoder in(message.page_token());
    request.from = LeaseId(in.Fixed64());
    if (!in.Finish("page token").ok()) return reply(BadPageToken());
  }
  context.engine->inspect().Leases(
      caller, request,
      ReplyWith<v1::LeasesResponse>(std::move(reply), [&](LeasesPage& page, auto& response) {
        context.FillHeader(page.revision, *response.mutable_header());
        for (LeaseSummary& lease : page.leases) ToWire(lease, *response.add_leases());
        if (page.next) PutFixed64(*response.mutable_next_page_token(), page.next->value);
      }));
}

void ServeLocks(ServerContext& context, const Caller& caller, v1::LocksRequest& message,
                Reply reply) {
  context.engine->inspect().Locks(
      caller, {std::move(*message.mutable_prefix()), message.limit()},
      ReplyWith<v1::LocksResponse>(std::move(reply), [&](LocksReport& report, auto& response) {
        context.FillHeader(report.revision, *response.mutable_header());
        for (auto& [name, queue] : report.locks) {
          v1::LockQueue& lock = *response.add_locks();
          lock.set_name(name);
          ToWire(queue, *context.clients, lock);
        }
        response.set_more(report.more);
      }));
}

}  // namespace

Methods InspectStoreService() {
  return {
      Unary("/skiff.v1.Inspect/Usage", ServeUsage), Unary("/skiff.v1.Inspect/Browse", ServeBrowse),
      Unary("/skiff.v1.Inspect/Leases", ServeLeases), Unary("/skiff.v1.Inspect/Locks", ServeLocks)};
}

}  // namespace skiff
