// Usage: embed DIRECTORY
// A tour of a store inside this process.

#include <skiff/machine_id_guard.h>
#include <skiff/node.h>

#include <chrono>
#include <iostream>

namespace {

using namespace std::chrono_literals;

// value() throws if a call has failed. A program may check ok() instead.
void Tour(skiff::Kv& kv) {
  const auto watcher = kv.Watch({.keys = skiff::KeyRange::Prefix("/tour/")}).value();

  const skiff::Revision first = kv.Put("/tour/greeting", "hello").value().revision;
  std::cout << "put at revision " << first << "\n";

  // Changes the key only if nobody else has since.
  const auto untouched =
      skiff::Compare::ModRevision("/tour/greeting", skiff::Compare::kEqual, first);
  const skiff::TxnResponse swap =
      kv.Txn({.when = {untouched}, .then = {skiff::PutRequest{"/tour/greeting", "ahoy"}}}).value();
  std::cout << "transaction " << (swap.succeeded ? "succeeded" : "failed") << "\n";

  const skiff::LeaseId lease = kv.Grant(2s).value().id;
  (void)kv.Put("/tour/visitor", "here", lease).value();

  for (bool expired = false; !expired;) {
    const skiff::WatchResponse response = watcher->Next().value();
    for (const skiff::Event& event : response.events) {
      expired = event.type == skiff::Event::Type::kDelete;
      std::cout << "watched " << event.kv.key << (expired ? " expire" : " = ") << event.kv.value
                << "\n";
    }
  }

  const auto guard = skiff::MachineIdGuard::Acquire(kv, "tour").value();
  std::cout << "machine id " << guard->machine_id() << "\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: embed DIRECTORY\n";
    return 2;
  }
  Tour(*skiff::Node::Open(argv[1]).value());
} catch (const absl::BadStatusOrAccess& failure) {
  std::cerr << "embed: " << failure.status().message() << "\n";
  return 1;
}
