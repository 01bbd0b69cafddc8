#include "api/client/kv_conversion.h"

#include <utility>

namespace skiff {
namespace {

namespace pb = etcdserverpb;
using google::protobuf::RepeatedPtrField;

template <typename Message>
void PackKeys(KeyRange& keys, Message& message) {
  message.set_key(std::move(keys.key));
  message.set_range_end(std::move(keys.end));
}

// Our enumerations have etcd's numbers.
void PackCompare(Compare& compare, pb::Compare& message) {
  PackKeys(compare.keys, message);
  message.set_target(static_cast<pb::Compare::CompareTarget>(compare.target));
  message.set_result(static_cast<pb::Compare::CompareResult>(compare.relation));
  switch (compare.target) {
    case Compare::Target::kVersion:
      return message.set_version(compare.number);
    case Compare::Target::kCreateRevision:
      return message.set_create_revision(compare.number);
    case Compare::Target::kModRevision:
      return message.set_mod_revision(compare.number);
    case Compare::Target::kValue:
      return message.set_value(std::move(compare.value));
    case Compare::Target::kLease:
      return message.set_lease(compare.number);
  }
}

void PackBranch(std::vector<Op>& branch, RepeatedPtrField<pb::RequestOp>& messages) {
  for (Op& op : branch) {
    pb::RequestOp& out = *messages.Add();
    if (auto* range = std::get_if<RangeRequest>(&op)) {
      Pack(*range, *out.mutable_request_range());
    } else if (auto* put = std::get_if<PutRequest>(&op)) {
      Pack(*put, *out.mutable_request_put());
    } else if (auto* deletion = std::get_if<DeleteRequest>(&op)) {
      Pack(*deletion, *out.mutable_request_delete_range());
    } else if (auto* txn = std::get_if<TxnRequest>(&op)) {
      Pack(*txn, *out.mutable_request_txn());
    }
  }
}

std::vector<KeyValue> UnpackAll(RepeatedPtrField<mvccpb::KeyValue>& messages) {
  std::vector<KeyValue> kvs;
  kvs.reserve(messages.size());
  for (mvccpb::KeyValue& message : messages) kvs.push_back(Unpack(message));
  return kvs;
}

OpResponse UnpackOp(const Op& op, pb::ResponseOp& message) {
  if (const auto* range = std::get_if<RangeRequest>(&op)) {
    return Unpack(*range, *message.mutable_response_range());
  }
  if (const auto* put = std::get_if<PutRequest>(&op)) {
    return Unpack(*put, *message.mutable_response_put());
  }
  if (const auto* txn = std::get_if<TxnRequest>(&op)) {
    return Unpack(*txn, *message.mutable_response_txn());
  }
  return Unpack(DeleteRequest(), *message.mutable_response_delete_range());
}

}  // namespace

void Pack(RangeRequest& request, pb::RangeRequest& message) {
  PackKeys(request.keys, message);
  message.set_limit(request.limit);
  message.set_revision(request.revision.value);
  message.set_sort_order(static_cast<pb::RangeRequest::SortOrder>(request.sort_order));
  message.set_sort_target(static_cast<pb::RangeRequest::SortTarget>(request.sort_target));
  message.set_keys_only(request.keys_only);
  message.set_count_only(request.count_only);
  message.set_min_mod_revision(request.min_mod_revision.value);
  message.set_max_mod_revision(request.max_mod_revision.value);
  message.set_min_create_revision(request.min_create_revision.value);
  message.set_max_create_revision(request.max_create_revision.value);
}

void Pack(PutRequest& request, pb::PutRequest& message) {
  message.set_key(std::move(request.key));
  message.set_value(std::move(request.value));
  message.set_lease(request.lease.value);
  message.set_prev_kv(request.prev_kv);
  message.set_ignore_value(request.ignore_value);
  message.set_ignore_lease(request.ignore_lease);
}

void Pack(DeleteRequest& request, pb::DeleteRangeRequest& message) {
  PackKeys(request.keys, message);
  message.set_prev_kv(request.prev_kv);
}

void Pack(TxnRequest& request, pb::TxnRequest& message) {
  for (Compare& compare : request.when) PackCompare(compare, *message.add_compare());
  PackBranch(request.then, *message.mutable_success());
  PackBranch(request.otherwise, *message.mutable_failure());
}

KeyValue Unpack(mvccpb::KeyValue& message) {
  return {.key = std::move(*message.mutable_key()),
          .value = std::move(*message.mutable_value()),
          .create_revision = Revision(message.create_revision()),
          .mod_revision = Revision(message.mod_revision()),
          .version = message.version(),
          .lease = LeaseId(message.lease())};
}

RangeResponse Unpack(const RangeRequest& request, pb::RangeResponse& message) {
  return {.revision = Revision(message.header().revision()),
          .kvs = UnpackAll(*message.mutable_kvs()),
          .more = message.more(),
          .count = request.count || request.count_only ? message.count() : 0};
}

PutResponse Unpack(const PutRequest&, pb::PutResponse& message) {
  PutResponse response{Revision(message.header().revision())};
  if (message.has_prev_kv()) response.prev_kv = Unpack(*message.mutable_prev_kv());
  return response;
}

DeleteResponse Unpack(const DeleteRequest&, pb::DeleteRangeResponse& message) {
  return {Revision(message.header().revision()), message.deleted(),
          UnpackAll(*message.mutable_prev_kvs())};
}

TxnResponse Unpack(const TxnRequest& request, pb::TxnResponse& message) {
  TxnResponse response{Revision(message.header().revision()), message.succeeded()};
  const std::vector<Op>& branch = response.succeeded ? request.then : request.otherwise;
  // One for each operation, whatever the server sent, since callers index them.
  while (message.responses_size() < std::ssize(branch)) message.add_responses();
  for (int i = 0; const Op& op : branch) {
    response.responses.push_back(UnpackOp(op, *message.mutable_responses(i++)));
  }
  return response;
}

}  // namespace skiff
