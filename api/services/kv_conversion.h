// Converts etcd's messages to Skiff's requests. Each function moves the strings out of its
// argument. Replies go the other way through api/rpc/kv_serializer.h.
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

}  // namespace skiff
