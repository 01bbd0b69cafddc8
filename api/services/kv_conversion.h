// From etcd's messages to Skiff's requests, and from Skiff's replies to etcd's messages. Each
// function moves the strings out of its argument.
#pragma once

#include <skiff/requests.h>

#include "skiff/proto/kv.pb.h"

namespace skiff {

namespace pb = etcdserverpb;

// For any message with the fields `key` and `range_end`.
template <typename Message>
KeyRange TakeKeys(Message& message) {
  KeyRange keys(std::move(*message.mutable_key()));
  if (!message.range_end().empty()) keys.end = std::move(*message.mutable_range_end());
  return keys;
}

RangeRequest FromWire(pb::RangeRequest& request);
PutRequest FromWire(pb::PutRequest& request);
DeleteRequest FromWire(pb::DeleteRangeRequest& request);
TxnRequest FromWire(pb::TxnRequest& request);

void ToWire(KeyValue kv, mvccpb::KeyValue& message);

// Of the header, these set only the revision.
void ToWire(RangeResponse& response, pb::RangeResponse& message);
void ToWire(PutResponse& response, pb::PutResponse& message);
void ToWire(DeleteResponse& response, pb::DeleteRangeResponse& message);
void ToWire(TxnResponse& response, pb::TxnResponse& message);

}  // namespace skiff
