// Usage: locked_counter ENDPOINT ROUNDS
// Adds to the key "counter" by a read and a write, which only the lock "lock" makes safe.

#include <skiff/client.h>
#include <skiff/lock.h>

#include <string>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto kv = skiff::Client::Connect({argv[1]}, {.timeout = std::chrono::minutes(1)}).value();
  for (int round = std::stoi(argv[2]); round > 0; --round) {
    const auto lock = skiff::Lock::Acquire(*kv, "lock").value();
    const int count = std::stoi(kv->Get("counter").value().value().value);
    if (!kv->Put("counter", std::to_string(count + 1)).ok()) return 1;
  }
}
