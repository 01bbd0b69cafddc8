// etcd's messages, written and read by their field numbers, which are in api/proto.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "store/base/protobuf_wire.h"

namespace skiff::bench {

inline constexpr std::string_view kRange = "/etcdserverpb.KV/Range";
inline constexpr std::string_view kPut = "/etcdserverpb.KV/Put";
inline constexpr std::string_view kDeleteRange = "/etcdserverpb.KV/DeleteRange";
inline constexpr std::string_view kTxn = "/etcdserverpb.KV/Txn";
inline constexpr std::string_view kCompact = "/etcdserverpb.KV/Compact";
inline constexpr std::string_view kWatch = "/etcdserverpb.Watch/Watch";
inline constexpr std::string_view kGrant = "/etcdserverpb.Lease/LeaseGrant";
inline constexpr std::string_view kRevoke = "/etcdserverpb.Lease/LeaseRevoke";
inline constexpr std::string_view kKeepAlive = "/etcdserverpb.Lease/LeaseKeepAlive";
inline constexpr std::string_view kTimeToLive = "/etcdserverpb.Lease/LeaseTimeToLive";

inline constexpr int kEventsField = 11;  // Of a WatchResponse.

std::string Message(
    std::initializer_list<std::pair<int, std::variant<int64_t, std::string_view>>> fields);
// The last field with that number, or an empty one.
ProtoField FieldOf(std::string_view message, int number);
// How many fields have that number. The last goes to `last`.
int64_t CountFields(std::string_view message, int number, std::string_view& last);

// Transactions of one operation. Joined end to end, they are one transaction of many.
std::string TxnPut(std::string_view key, std::string_view value, int64_t lease = 0);
std::string TxnDelete(std::string_view key);

inline std::string WatchOf(std::string_view key, std::string_view end = {},
                           int64_t start_revision = 0, bool prev_kv = false) {
  return Message({{1, Message({{1, key}, {2, end}, {3, start_revision}, {6, int64_t{prev_kv}}})}});
}

inline int64_t RevisionOf(std::string_view reply) {
  return FieldOf(FieldOf(reply, 1).bytes, 3).value;
}

// Whether a WatchResponse says that a watch was created, and not cancelled.
inline bool IsCreation(std::string_view reply) {
  return FieldOf(reply, 3).value == 1 && FieldOf(reply, 4).value == 0;
}

}  // namespace skiff::bench
