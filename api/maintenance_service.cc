#include <utility>

#include "api/backend.h"
#include "api/services.h"
#include "skiff/proto/maintenance.pb.h"

namespace skiff {
namespace {

namespace pb = etcdserverpb;

void Status(Backend& backend, const Caller& caller, pb::StatusRequest&, Reply reply) {
  const auto fill = [&backend](const NodeStatus& status, pb::StatusResponse& message) {
    backend.FillHeader(status.revision, *message.mutable_header());
    message.set_version(kEtcdVersion);
    message.set_storageversion(kEtcdClusterVersion);
    message.set_dbsize(status.size_bytes);
    message.set_dbsizeinuse(status.in_use_bytes);
    message.set_leader(backend.membership.member_id);
    message.set_raftterm(backend.membership.term);
    // There is no log of proposals, but tools expect an index that rises with writes.
    message.set_raftindex(status.revision.value);
    message.set_raftappliedindex(status.revision.value);
    message.mutable_downgradeinfo();
  };
  backend.engine->maintenance().Status(caller,
                                       ReplyWith<pb::StatusResponse>(std::move(reply), fill));
}

}  // namespace

Methods MaintenanceService() { return {Unary("/etcdserverpb.Maintenance/Status", Status)}; }

}  // namespace skiff
