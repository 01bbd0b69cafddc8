// The C++ blocks of the documents of release 0.1.0.

#include <skiff/node.h>

namespace snippet1 {
absl::Status Greet() {
  auto node = skiff::Node::Open("data");
  if (!node.ok()) return node.status();
  return (*node)->Put("greeting", "hello").status();  // On disk when it returns.
}
}
#include <skiff/client.h>
#include <skiff/node.h>

namespace snippet2 {
absl::StatusOr<std::unique_ptr<skiff::Kv>> Open(bool embedded) {
  if (embedded) return skiff::Node::Open("data");           // In this process. No port.
  return skiff::Client::Connect({"db1:2379", "db2:2379"});  // skiffd, or an etcd cluster.
}
}
#include <skiff/kv.h>

namespace snippet3 {
// Adds one, however many others are doing the same.
absl::Status Increment(skiff::Kv& kv, const std::string& key) {
  while (true) {
    const auto found = kv.Get(key);
    if (!found.ok()) return found.status();
    const skiff::KeyValue old = found->value_or(skiff::KeyValue{.value = "0"});
    const auto swap = kv.Txn({
        .when = {skiff::Compare::ModRevision(key, skiff::Compare::kEqual, old.mod_revision)},
        .then = {skiff::PutRequest{key, std::to_string(std::stoi(old.value) + 1)}},
    });
    if (!swap.ok() || swap->succeeded) return swap.status();
  }
}
}
#include <skiff/kv.h>

namespace snippet4 {
absl::Status Follow(skiff::Kv& kv, void (*apply)(const skiff::Event&)) {
  const auto watcher = kv.Watch({.keys = skiff::KeyRange::Prefix("/config/")});
  if (!watcher.ok()) return watcher.status();
  while (true) {
    const auto response = (*watcher)->Next();  // Cancel() ends it from another thread.
    if (!response.ok()) return response.status();
    for (const skiff::Event& event : response->events) apply(event);
  }
}
}
#include <skiff/lock.h>

namespace snippet5 {
absl::Status Publish(skiff::Kv& kv, const std::string& report) {
  const auto lock = skiff::Lock::Acquire(kv, "/locks/report");
  if (!lock.ok()) return lock.status();
  // A holder that was paused may have lost the lock, so let the store check.
  const auto put = kv.Txn({.when = {(*lock)->IsHeld()}, .then = {skiff::PutRequest{"/report", report}}});
  return put.ok() && !put->succeeded ? absl::AbortedError("the lock was lost") : put.status();
}
}
#include <skiff/server.h>

namespace snippet6 {
absl::StatusOr<std::unique_ptr<skiff::Server>> Share(skiff::Node& node) {
  return skiff::Server::Start(node, {.listen_urls = {"unix:///run/app/skiff.sock"}});
}
}
#include <skiff/snowflake.h>

namespace snippet7 {
absl::StatusOr<int64_t> OneId(skiff::Kv& kv) {
  auto ids = skiff::Snowflake::Start(kv, "orders");  // Keep it for as long as you need ids.
  if (!ids.ok()) return ids.status();
  return (*ids)->Next();
}
}
