// Each embedded store lives in a process of its own, so that it can be suspended as a server is.
//
// That process takes a directory and a number of keys, loads them, and writes the line "ready". It
// then reads lines such as "get 0.5" or "put 2", and does that for so many seconds. It answers each
// with a line of five numbers: the rate, p50 and p99 in milliseconds, the count, and CPU seconds.
// For "scan 0" it reads every key once, and answers "ready".
#pragma once

#include <string>
#include <string_view>

#include "process.h"
#include "rounds.h"

namespace skiff::bench {

// Our end of that exchange. The process and its directory end with this object.
class Embedded {
 public:
  Embedded(const Settings& settings, Side side);
  ~Embedded();

  void AwaitLoading();
  // Warms the caches, the system's among them, as is done before gets from a server.
  void ReadEverything();
  // "get" runs on a thread for each core, and "put" on kInFlight threads.
  Figure Run(const char* operation, Time::duration length);

  Process& process() { return process_; }

 private:
  std::string ReadLine() const;

  const std::filesystem::path directory_;
  Process process_;
  int socket_ = -1;
};

Round EmbeddedGet(Embedded& store);
Round EmbeddedPut(Embedded& store);

// The other end for Skiff, which is this program run with kEmbedFlag. For etcd it is etcd-embedded.
inline constexpr std::string_view kEmbedFlag = "--embed";
int EmbedSkiff(const std::filesystem::path& directory, int64_t keys);

}  // namespace skiff::bench
