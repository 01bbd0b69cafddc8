// Serialises the replies that hold KeyValues straight to bytes, which is quicker than building
// protobuf's messages first. To add a field to a serialised message, it is enough to append it.
#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <string>

#include "api/rpc/outgoing_message.h"
#include "skiff/proto/header.pb.h"
#include "store/watch/watch_outbox.h"

namespace skiff {

// Serialises a RangeResponse, PutResponse, DeleteResponse or TxnResponse. An empty `header` is left
// out. Fails with kResourceExhausted if the reply is too large for protobuf.
template <typename Response>
absl::StatusOr<std::string> Serialize(const etcdserverpb::ResponseHeader& header,
                                      const Response& response);

// Appends `kv` as field `number`.
void AppendKv(int number, const KeyValue& kv, std::string& message);

// Appends one of the `events` of a WatchResponse. Large values are shared, not copied.
void AppendEvent(const SharedEvent& event, bool with_prev_kv, OutgoingMessage& message);
size_t EncodedSize(const Event& event, bool with_prev_kv);

}  // namespace skiff
