#include <algorithm>
#include <utility>

#include "api/rpc/server_context.h"
#include "api/services/services.h"
#include "api/wire/errors.h"
#include "api/wire/url.h"
#include "skiff/proto/cluster.pb.h"

namespace skiff {
namespace {

namespace pb = etcdserverpb;

template <typename Message>
auto ReplyWithMembers(const ServerContext& context, Reply reply) {
  return ReplyWith<Message>(std::move(reply), [&](const Membership& now, Message& message) {
    context.FillHeader(Revision(), *message.mutable_header());
    pb::Member& member = *message.add_members();
    member.set_id(now.member_id);
    member.set_name(context.name);
    for (const std::string& url : now.peer_urls) member.add_peerurls(url);
    for (const std::string& url : context.client_urls) member.add_clienturls(url);
  });
}

void List(ServerContext& context, const Caller& caller, pb::MemberListRequest&, Reply reply) {
  context.engine->members().Get(
      caller, context.membership,
      ReplyWithMembers<pb::MemberListResponse>(context, std::move(reply)));
}

void Add(ServerContext& context, const Caller& caller, pb::MemberAddRequest& request, Reply reply) {
  const auto is_valid = [](const std::string& url) { return Url::Parse(url).ok(); };
  if (request.peerurls().empty() || !std::ranges::all_of(request.peerurls(), is_valid)) {
    return reply(ToWire(ClusterError::kBadMemberUrls));
  }
  Refuse(context, caller,
         absl::FailedPreconditionError(
             "skiff: cannot add a member, because Skiff runs on one machine and does not "
             "replicate; for a cluster, move the data to etcd"),
         std::move(reply));
}

void Update(ServerContext& context, const Caller& caller, pb::MemberUpdateRequest& request,
            Reply reply) {
  if (request.id() != context.membership.member_id) {
    return Refuse(context, caller, ToWire(ClusterError::kMemberNotFound), std::move(reply));
  }
  context.engine->members().SetPeerUrls(
      caller, context.membership, {request.peerurls().begin(), request.peerurls().end()},
      ReplyWithMembers<pb::MemberUpdateResponse>(context, std::move(reply)));
}

// For a change that no cluster of one allows.
template <typename Request, ClusterError kReason>
void RefuseFor(ServerContext& context, const Caller& caller, Request& request, Reply reply) {
  const bool exists = request.id() == context.membership.member_id;
  Refuse(context, caller, ToWire(exists ? kReason : ClusterError::kMemberNotFound),
         std::move(reply));
}

}  // namespace

Methods ClusterService() {
  return {
      Unary("/etcdserverpb.Cluster/MemberAdd", Add),
      Unary("/etcdserverpb.Cluster/MemberRemove",
            RefuseFor<pb::MemberRemoveRequest, ClusterError::kLastMember>),
      Unary("/etcdserverpb.Cluster/MemberUpdate", Update),
      Unary("/etcdserverpb.Cluster/MemberList", List),
      Unary("/etcdserverpb.Cluster/MemberPromote",
            RefuseFor<pb::MemberPromoteRequest, ClusterError::kNotALearner>),
  };
}

}  // namespace skiff
