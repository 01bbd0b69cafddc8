#include "api/services/kv_conversion.h"

#include <utility>

namespace skiff {
namespace {

// Our enumerations have etcd's numbers, and an unknown number stays unknown.
Compare FromWire(pb::Compare& message) {
  Compare compare{.keys = TakeKeys(message),
                  .target = static_cast<Compare::Target>(message.target()),
                  .relation = static_cast<Compare::Relation>(message.result())};
  // An operand that does not match the target reads as zero.
  switch (message.target()) {
    case pb::Compare::VERSION:
      compare.number = message.version();
      break;
    case pb::Compare::CREATE:
      compare.number = message.create_revision();
      break;
    case pb::Compare::MOD:
      compare.number = message.mod_revision();
      break;
    case pb::Compare::LEASE:
      compare.number = message.lease();
      break;
    case pb::Compare::VALUE:
      compare.value = std::move(*message.mutable_value());
      break;
    default:
      break;
  }
  return compare;
}

Op FromWire(pb::RequestOp& op) {
  if (op.has_request_range()) return skiff::FromWire(*op.mutable_request_range());
  if (op.has_request_put()) return skiff::FromWire(*op.mutable_request_put());
  if (op.has_request_delete_range()) return skiff::FromWire(*op.mutable_request_delete_range());
  if (op.has_request_txn()) return skiff::FromWire(*op.mutable_request_txn());
  return {};
}

template <typename Message>
auto EachFromWire(google::protobuf::RepeatedPtrField<Message>& messages) {
  std::vector<decltype(FromWire(messages[0]))> all;
  all.reserve(messages.size());
  for (Message& message : messages) all.push_back(FromWire(message));
  return all;
}

}  // namespace

RangeRequest FromWire(pb::RangeRequest& request) {
  return {.keys = TakeKeys(request),
          .limit = request.limit(),
          .revision = Revision(request.revision()),
          .sort_order = static_cast<SortOrder>(request.sort_order()),
          .sort_target = static_cast<SortTarget>(request.sort_target()),
          .keys_only = request.keys_only(),
          .count = true,
          .count_only = request.count_only(),
          .min_mod_revision = Revision(request.min_mod_revision()),
          .max_mod_revision = Revision(request.max_mod_revision()),
          .min_create_revision = Revision(request.min_create_revision()),
          .max_create_revision = Revision(request.max_create_revision())};
}

PutRequest FromWire(pb::PutRequest& request) {
  return {.key = std::move(*request.mutable_key()),
          .value = std::move(*request.mutable_value()),
          .lease = LeaseId(request.lease()),
          .prev_kv = request.prev_kv(),
          .ignore_value = request.ignore_value(),
          .ignore_lease = request.ignore_lease()};
}

DeleteRequest FromWire(pb::DeleteRangeRequest& request) {
  return {.keys = TakeKeys(request), .prev_kv = request.prev_kv()};
}

TxnRequest FromWire(pb::TxnRequest& request) {
  return {.when = EachFromWire(*request.mutable_compare()),
          .then = EachFromWire(*request.mutable_success()),
          .otherwise = EachFromWire(*request.mutable_failure())};
}

}  // namespace skiff
