#include "api/http/gateway.h"

#include <algorithm>
#include <utility>

#include "api/http/gateway_call.h"
#include "store/base/check.h"

namespace skiff {
namespace {

struct Route {
  std::string_view path;  // After /v3/ or /v3beta/.
  const char* method;
};

constexpr Route kRoutes[] = {
    {"kv/range", "/etcdserverpb.KV/Range"},
    {"kv/put", "/etcdserverpb.KV/Put"},
    {"kv/deleterange", "/etcdserverpb.KV/DeleteRange"},
    {"kv/txn", "/etcdserverpb.KV/Txn"},
    {"kv/compaction", "/etcdserverpb.KV/Compact"},

    {"watch", "/etcdserverpb.Watch/Watch"},

    {"lease/grant", "/etcdserverpb.Lease/LeaseGrant"},
    {"lease/revoke", "/etcdserverpb.Lease/LeaseRevoke"},
    {"lease/keepalive", "/etcdserverpb.Lease/LeaseKeepAlive"},
    {"lease/timetolive", "/etcdserverpb.Lease/LeaseTimeToLive"},
    {"lease/leases", "/etcdserverpb.Lease/LeaseLeases"},
    {"kv/lease/revoke", "/etcdserverpb.Lease/LeaseRevoke"},
    {"kv/lease/timetolive", "/etcdserverpb.Lease/LeaseTimeToLive"},
    {"kv/lease/leases", "/etcdserverpb.Lease/LeaseLeases"},

    {"cluster/member/add", "/etcdserverpb.Cluster/MemberAdd"},
    {"cluster/member/remove", "/etcdserverpb.Cluster/MemberRemove"},
    {"cluster/member/update", "/etcdserverpb.Cluster/MemberUpdate"},
    {"cluster/member/list", "/etcdserverpb.Cluster/MemberList"},
    {"cluster/member/promote", "/etcdserverpb.Cluster/MemberPromote"},

    {"maintenance/alarm", "/etcdserverpb.Maintenance/Alarm"},
    {"maintenance/status", "/etcdserverpb.Maintenance/Status"},
    {"maintenance/defragment", "/etcdserverpb.Maintenance/Defragment"},
    {"maintenance/hash", "/etcdserverpb.Maintenance/Hash"},
    {"maintenance/hashkv", "/etcdserverpb.Maintenance/HashKV"},
    {"maintenance/snapshot", "/etcdserverpb.Maintenance/Snapshot"},
    {"maintenance/transfer-leadership", "/etcdserverpb.Maintenance/MoveLeader"},
    {"maintenance/downgrade", "/etcdserverpb.Maintenance/Downgrade"},

    {"auth/enable", "/etcdserverpb.Auth/AuthEnable"},
    {"auth/disable", "/etcdserverpb.Auth/AuthDisable"},
    {"auth/status", "/etcdserverpb.Auth/AuthStatus"},
    {"auth/authenticate", "/etcdserverpb.Auth/Authenticate"},
    {"auth/user/add", "/etcdserverpb.Auth/UserAdd"},
    {"auth/user/get", "/etcdserverpb.Auth/UserGet"},
    {"auth/user/list", "/etcdserverpb.Auth/UserList"},
    {"auth/user/delete", "/etcdserverpb.Auth/UserDelete"},
    {"auth/user/changepw", "/etcdserverpb.Auth/UserChangePassword"},
    {"auth/user/grant", "/etcdserverpb.Auth/UserGrantRole"},
    {"auth/user/revoke", "/etcdserverpb.Auth/UserRevokeRole"},
    {"auth/role/add", "/etcdserverpb.Auth/RoleAdd"},
    {"auth/role/get", "/etcdserverpb.Auth/RoleGet"},
    {"auth/role/list", "/etcdserverpb.Auth/RoleList"},
    {"auth/role/delete", "/etcdserverpb.Auth/RoleDelete"},
    {"auth/role/grant", "/etcdserverpb.Auth/RoleGrantPermission"},
    {"auth/role/revoke", "/etcdserverpb.Auth/RoleRevokePermission"},

    {"lock/lock", "/v3lockpb.Lock/Lock"},
    {"lock/unlock", "/v3lockpb.Lock/Unlock"},

    {"election/campaign", "/v3electionpb.Election/Campaign"},
    {"election/proclaim", "/v3electionpb.Election/Proclaim"},
    {"election/leader", "/v3electionpb.Election/Leader"},
    {"election/observe", "/v3electionpb.Election/Observe"},
    {"election/resign", "/v3electionpb.Election/Resign"},

    {"skiff/machine-id/acquire", "/skiff.v1.MachineId/Acquire"},
    {"skiff/machine-id/reclaim", "/skiff.v1.MachineId/Reclaim"},
    {"skiff/machine-id/renew", "/skiff.v1.MachineId/Renew"},
    {"skiff/machine-id/release", "/skiff.v1.MachineId/Release"},
    {"skiff/machine-id/evict", "/skiff.v1.MachineId/Evict"},
    {"skiff/machine-id/list", "/skiff.v1.MachineId/List"},
};

}  // namespace

bool Gateway::Owns(std::string_view path) {
  return path.starts_with("/v3/") || path.starts_with("/v3beta/");
}

Gateway::Gateway(ServerContext& context, const Methods& methods) : context_(context) {
  for (const Route& route : kRoutes) {
    const auto method = std::ranges::find(methods, route.method, &Method::path);
    SKIFF_CHECK(method != methods.end());
    methods_.emplace(route.path, *method);
  }
}

std::shared_ptr<HttpHandler> Gateway::Serve(HttpExchange& exchange) {
  const std::string_view path = exchange.request().path;
  const auto route = methods_.find(path.substr(path.find('/', 1) + 1));
  if (route == methods_.end()) {
    RespondWithError(exchange, absl::NotFoundError("Not Found"));
  } else if (exchange.request().method != "POST") {
    RespondWithError(exchange, absl::UnimplementedError("Method Not Allowed"));
  } else {
    return StartGatewayCall(context_, route->second, exchange, encoder_);
  }
  return nullptr;
}

}  // namespace skiff
