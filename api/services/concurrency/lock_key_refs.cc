#include "api/services/concurrency/lock_key_refs.h"

#include <algorithm>
#include <utility>

namespace skiff {

Claims::Claim::Claim(std::shared_ptr<Claims> claims, Engine& engine, std::string name,
                     std::string key)
    : claims_(std::move(claims)), engine_(engine), name_(std::move(name)), key_(std::move(key)) {}

Claims::Claim::~Claim() {
  if (joined_.place.created == kept_) {
    claims_->Erase(key_);
    return;
  }
  // If this fails, the key still ends with its lease.
  engine_.keys().Txn(
      TheNode(), lock_recipe::Abandon(name_, joined_),
      [claims = claims_, key = key_](const absl::StatusOr<TxnResponse>&) { claims->Erase(key); });
}

void Claims::Claim::Record(const lock_recipe::Joined& joined) {
  const MutexLock lock(mutex_);
  if (joined.place.created > joined_.place.created) joined_ = joined;
}

void Claims::Claim::Keep(const lock_recipe::Place& place) {
  const MutexLock lock(mutex_);
  kept_ = std::max(kept_, place.created);
}

void Claims::Take(Engine& engine, const std::string& name, LeaseId lease, Receiver receiver) {
  const std::string key = lock_recipe::Key(name, lease);
  std::shared_ptr<Claim> claim;
  {
    const MutexLock lock(mutex_);
    const auto [it, is_new] = entries_.try_emplace(key);
    Entry& entry = it->second;
    claim = is_new ? std::make_shared<Claim>(shared_from_this(), engine, name, key)
                   : entry.claim.lock();
    if (claim == nullptr) {
      return entry.deferred.push_back(
          [this, &engine, name, lease, receiver = std::move(receiver)]() mutable {
            Take(engine, name, lease, std::move(receiver));
          });
    }
    entry.claim = claim;
  }
  receiver(std::move(claim));
}

void Claims::Erase(const std::string& key) {
  Entry entry;
  {
    const MutexLock lock(mutex_);
    entry = std::move(entries_.extract(key).mapped());
  }
  for (auto& take : entry.deferred) take();
}

}  // namespace skiff
