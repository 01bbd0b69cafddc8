// The bulk of the server's replies, written straight to bytes. Serialised messages merge when they
// are joined, so each of these is appended to the rest of its message.
#pragma once

#include <skiff/types.h>

#include <string>
#include <vector>

#include "api/rpc/outgoing_message.h"
#include "store/watch/watch_outbox.h"

namespace skiff {

// The `kvs` of a RangeResponse.
void AppendKvs(const std::vector<KeyValue>& kvs, std::string& message);
size_t EncodedSize(const std::vector<KeyValue>& kvs);

// One of the `events` of a WatchResponse.
void AppendEvent(const SharedEvent& event, bool with_prev_kv, OutgoingMessage& message);
size_t EncodedSize(const Event& event, bool with_prev_kv);

}  // namespace skiff
