// Usage: leader_election ENDPOINT NAME
// Waits to lead, and then does the leader's work for as long as it does. Run several, and kill one.

#include <skiff/client.h>
#include <skiff/lock.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

int main(int argc, char** argv) try {
  using namespace std::chrono_literals;
  if (argc != 3) {
    std::cerr << "usage: leader_election ENDPOINT NAME\n";
    return 2;
  }
  const std::string name = argv[2];
  const auto kv = skiff::Client::Connect({argv[1]}).value();
  const auto leadership = skiff::Election(*kv, "/leader").Campaign(name, {.ttl = 3s}).value();
  std::cout << name << " leads\n" << std::flush;

  while (leadership->status().ok()) {
    // A leader that was paused may not know that it has been replaced. The store does.
    const auto work = kv->Txn(
        {.when = {leadership->IsHeld()}, .then = {skiff::PutRequest{"/work/last-done-by", name}}});
    if (work.ok() && !work->succeeded) break;
    std::this_thread::sleep_for(1s);
  }
  std::cout << name << " no longer leads\n";
} catch (const absl::BadStatusOrAccess& failure) {
  std::cerr << "leader_election: " << failure.status().message() << "\n";
  return 1;
}
