// Usage: service_discovery ENDPOINT NAME ADDRESS
// Registers this instance for as long as it runs, and follows the others as they come and go.

#include <skiff/client.h>
#include <skiff/session.h>

#include <chrono>
#include <iostream>
#include <map>
#include <string>

namespace {

constexpr char kPrefix[] = "/services/";

void Show(const std::map<std::string, std::string>& instances) {
  std::cout << "instances:";
  for (const auto& [key, address] : instances) std::cout << " " << address;
  std::cout << "\n" << std::flush;
}

// Lists the instances, and then applies every change since that very revision.
absl::Status Follow(skiff::Kv& kv, const skiff::Session& session) {
  const skiff::KeyRange keys = skiff::KeyRange::Prefix(kPrefix);
  const skiff::RangeResponse listing = kv.Range({.keys = keys}).value();
  std::map<std::string, std::string> instances;
  for (const skiff::KeyValue& instance : listing.kvs) instances[instance.key] = instance.value;

  const auto watcher = kv.Watch({.keys = keys, .start_revision = listing.revision + 1}).value();
  const std::stop_callback on_loss(session.ended(), [&] { watcher->Cancel(); });
  while (true) {
    Show(instances);
    const absl::StatusOr<skiff::WatchResponse> response = watcher->Next();
    if (!response.ok()) return response.status();
    for (const skiff::Event& event : response->events) {
      instances[event.kv.key] = event.kv.value;
      if (event.type == skiff::Event::Type::kDelete) instances.erase(event.kv.key);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "usage: service_discovery ENDPOINT NAME ADDRESS\n";
    return 2;
  }
  const auto kv = skiff::Client::Connect({argv[1]}).value();
  const auto session = skiff::Session::Start(*kv, std::chrono::seconds(3)).value();
  (void)kv->Put(kPrefix + std::string(argv[2]), argv[3], session->id()).value();

  // A watcher that falls too far behind lists again.
  absl::Status ended;
  do {
    ended = Follow(*kv, *session);
  } while (skiff::IsError(ended, skiff::Error::kCompacted));
  std::cerr << "service_discovery: " << (session->status().ok() ? ended : session->status())
            << "\n";
  return 1;
} catch (const absl::BadStatusOrAccess& failure) {
  std::cerr << "service_discovery: " << failure.status().message() << "\n";
  return 1;
}
