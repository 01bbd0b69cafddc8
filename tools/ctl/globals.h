#pragma once

#include <chrono>
#include <string>

namespace skiff::ctl {

// What the global flags say. It is complete by the time a command runs.
struct Globals {
  std::string endpoint = "127.0.0.1:2379";
  std::chrono::milliseconds timeout = std::chrono::seconds(5);
  bool json = false;
};

}  // namespace skiff::ctl
