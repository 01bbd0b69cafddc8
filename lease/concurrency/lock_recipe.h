// etcd's recipe for locks and elections, as requests to make and ways to read their replies.
//
// Each contender for NAME puts the key NAME/LEASE under its lease, and the oldest key under NAME/
// holds the lock, or leads. etcd's clients run the same recipe, and so contend with ours.
#pragma once

#include <skiff/requests.h>

#include <chrono>
#include <string>
#include <string_view>

namespace skiff::lock_recipe {

// The TTL of the lease granted to a contender that brings none.
inline constexpr std::chrono::seconds kDefaultTtl{60};

// A contender's place in line. It lasts as long as `key` exists with this create revision.
struct WaiterKey {
  std::string key{};
  Revision created{};
};

struct Joined {
  WaiterKey place{};
  Revision revision{};
  bool is_new = false;    // Otherwise the lease already had this place.
  bool is_alone = false;  // There is no other contender, so it need not wait.
};

std::string Key(std::string_view name, LeaseId lease);
// The keys of every contender.
KeyRange Waiters(std::string_view name);

// Takes a place at the end of the line, or finds the one that the lease has, whose value it leaves.
// The cost does not depend on the length of the line.
TxnRequest Join(std::string_view name, LeaseId lease, std::string value);
Joined ReadJoin(const TxnResponse& response);
// The value that the place had already. Only for a place that is not new.
const std::string& ReadOldValue(const TxnResponse& response);

// Reads the first contender, if there is one.
RangeRequest First(std::string_view name);

// These four succeed only if the place still exists.
// Reads the contender just ahead of it, if there is one.
TxnRequest FindAhead(std::string_view name, const WaiterKey& place);
TxnRequest Confirm(const WaiterKey& place);
TxnRequest Proclaim(const WaiterKey& place, LeaseId lease, std::string value);
TxnRequest Leave(const WaiterKey& place);

// Undoes a Join() that is given up. A lock that the lease held before it stays held.
TxnRequest Abandon(std::string_view name, const Joined& joined);

}  // namespace skiff::lock_recipe
