// Loading a store, and the writes that several workloads make to the loaded keys.
#pragma once

#include <vector>

#include "loads/drive.h"

namespace skiff::bench {

struct Contents {
  int64_t keys = 0;  // Before Settings::Scaled().
  size_t value_bytes = kValueBytes;
  bool is_shuffled = false;  // Put in random order, so that neighbours' values lie far apart.
  bool is_leased = false;    // All under one lease.
};

void LoadKeys(Served& server, const Contents& contents);

// Puts a random key.
void PutAny(Served& server, H2Client& client, Done done);

// Rewrites random keys as Kubernetes does: only if they are unchanged, and otherwise reading them.
class Updater {
 public:
  Updater(Served& server, H2Client& client)
      : server_(server), client_(client), busy_(server.keys()) {}

  void UpdateAny(Done done);

 private:
  Served& server_;
  H2Client& client_;
  std::vector<bool> busy_;  // No key has two updates under way, so every comparison must hold.
};

}  // namespace skiff::bench
