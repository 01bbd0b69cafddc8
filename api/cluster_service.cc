#include <utility>

#include "api/backend.h"
#include "api/services.h"
#include "skiff/proto/cluster.pb.h"

namespace skiff {
namespace {

namespace pb = etcdserverpb;

void MemberList(Backend& backend, const Caller& caller, pb::MemberListRequest&, Reply reply) {
  backend.engine->maintenance().Status(
      caller, ReplyWith<pb::MemberListResponse>(std::move(reply), [&](auto&, auto& message) {
        backend.FillHeader(Revision(), *message.mutable_header());
        pb::Member& member = *message.add_members();
        member.set_id(backend.membership.member_id);
        member.set_name(backend.name);
        for (const std::string& url : backend.membership.peer_urls) member.add_peerurls(url);
        for (const std::string& url : backend.client_urls) member.add_clienturls(url);
      }));
}

}  // namespace

Methods ClusterService() { return {Unary("/etcdserverpb.Cluster/MemberList", MemberList)}; }

}  // namespace skiff
