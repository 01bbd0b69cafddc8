// Usage: snowflake_ids ENDPOINT
// Prints a few ids that no other run of this program, on any machine, will ever print.

#include <skiff/client.h>
#include <skiff/snowflake.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: snowflake_ids ENDPOINT\n";
    return 2;
  }
  const auto kv = skiff::Client::Connect({argv[1]}).value();
  const auto ids = skiff::Snowflake::Start(*kv, "orders").value();
  for (int i = 0; i < 3; ++i) {
    const int64_t id = ids->Next().value();
    const skiff::Snowflake::Parts parts = ids->Split(id);
    std::cout << id << " is number " << parts.sequence << " of machine " << parts.machine_id
              << " at " << parts.time.time_since_epoch().count() << "\n";
  }
} catch (const absl::BadStatusOrAccess& failure) {
  std::cerr << "snowflake_ids: " << failure.status().message() << "\n";
  return 1;
}
