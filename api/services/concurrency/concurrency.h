// The Lock and Election services, which run lease/concurrency/lock_recipe.h on a client's behalf. A
// LockCall puts a waiter key under the lock's name, and waits in LockWaitQueues until that key is
// the oldest. This folder includes nothing from the other services.
//
//   1. A waiting call holds no thread and no admission permit.
//   2. When the last call for a key ends without the lock, LockKeyRefs undoes the key's creation. A
//      lock that the lease already held stays held.
#pragma once

#include "api/rpc/method.h"

namespace skiff {

Methods LockService();
Methods ElectionService();

}  // namespace skiff
