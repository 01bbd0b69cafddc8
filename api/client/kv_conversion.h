// From Skiff's requests to etcd's messages, and from etcd's messages to Skiff's replies: the
// reverse of what the server does. Strings are moved, not copied.
#pragma once

#include <skiff/requests.h>

#include "skiff/proto/kv.pb.h"

namespace skiff {

void Pack(RangeRequest& request, etcdserverpb::RangeRequest& message);
void Pack(PutRequest& request, etcdserverpb::PutRequest& message);
void Pack(DeleteRequest& request, etcdserverpb::DeleteRangeRequest& message);
void Pack(TxnRequest& request, etcdserverpb::TxnRequest& message);

KeyValue Unpack(mvccpb::KeyValue& message);
// `request` has already been packed. It says whether a count was asked for, since a server always
// sends one.
RangeResponse Unpack(const RangeRequest& request, etcdserverpb::RangeResponse& message);
PutResponse Unpack(const PutRequest& request, etcdserverpb::PutResponse& message);
DeleteResponse Unpack(const DeleteRequest& request, etcdserverpb::DeleteRangeResponse& message);
TxnResponse Unpack(const TxnRequest& request, etcdserverpb::TxnResponse& message);

}  // namespace skiff
