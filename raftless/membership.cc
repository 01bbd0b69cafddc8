#include "raftless/membership.h"

#include <utility>

#include "raftless/await.h"
#include "store/coding.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

constexpr char kMembershipRecord[] = "membership";

absl::StatusOr<Membership> Load(Reader& reader, const Membership& proposed) {
  SKIFF_ASSIGN(const std::optional<std::string> bytes, reader.FindRecord(kMembershipRecord));
  if (!bytes) return proposed;
  Decoder decoder(*bytes);
  Membership membership;
  membership.cluster_id = decoder.Fixed64();
  membership.member_id = decoder.Fixed64();
  membership.term = decoder.Varint();
  while (!decoder.empty()) membership.peer_urls.emplace_back(decoder.Sized());
  SKIFF_TRY(decoder.Finish("membership"));
  return membership;
}

void Save(Batch& batch, const Membership& membership) {
  std::string bytes;
  PutFixed64(bytes, membership.cluster_id);
  PutFixed64(bytes, membership.member_id);
  PutVarint(bytes, membership.term);
  for (const std::string& url : membership.peer_urls) PutSized(bytes, url);
  batch.PutRecord(kMembershipRecord, bytes);
}

}  // namespace

absl::StatusOr<Membership> StartTerm(Pipeline& pipeline, const Membership& proposed) {
  absl::StatusOr<Membership> started = Await<Membership>([&](Done<Membership> done) {
    pipeline.WriteChore(
        [&](Batch& batch) -> absl::StatusOr<Membership> {
          Reader reader = batch.reader();
          SKIFF_ASSIGN(Membership membership, Load(reader, proposed));
          ++membership.term;
          Save(batch, membership);
          return membership;
        },
        std::move(done));
  });
  if (started.ok()) return started;
  return Await<Membership>([&](Done<Membership> done) {
    pipeline.Read(
        Patient({}), {Lane::kLiveness}, [&](Reader& reader) { return Load(reader, proposed); },
        std::move(done));
  });
}

}  // namespace skiff
