#include "api/rpc/server_context.h"

#include <absl/strings/str_join.h>
#include <openssl/sha.h>

#include <algorithm>
#include <utility>

#include "skiff/proto/header.pb.h"
#include "store/base/coding.h"

namespace skiff {
namespace {

uint64_t IdOf(const std::string& bytes) {
  unsigned char digest[SHA_DIGEST_LENGTH];
  SHA1(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest);
  return Decoder({reinterpret_cast<const char*>(digest), sizeof digest}).Fixed64();
}

}  // namespace

void ServerContext::FillHeader(Revision revision, etcdserverpb::ResponseHeader& header) const {
  header.set_cluster_id(membership.cluster_id);
  header.set_member_id(membership.member_id);
  header.set_revision(revision.value);
  header.set_raft_term(membership.term);
}

Membership ProposeMembership(std::vector<std::string> peer_urls, const std::string& cluster_token) {
  std::ranges::sort(peer_urls);
  const uint64_t member_id = IdOf(absl::StrJoin(peer_urls, "") + cluster_token);
  std::string members;
  PutFixed64(members, member_id);
  return {.cluster_id = IdOf(members), .member_id = member_id, .peer_urls = std::move(peer_urls)};
}

}  // namespace skiff
