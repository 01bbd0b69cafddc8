// What there is to fuzz. A target may be given any bytes, and must not crash, hang or leak.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skiff::fuzz {

struct Target {
  const char* name;
  // True if the input was accepted, as each seed is.
  bool (*run)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

std::vector<Target> StorageTargets();
std::vector<Target> TextTargets();
std::vector<Target> RequestTargets();
std::vector<Target> TransportTargets();

inline std::vector<Target> AllTargets() {
  std::vector<Target> all;
  for (const std::vector<Target>& some :
       {StorageTargets(), TextTargets(), RequestTargets(), TransportTargets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

}  // namespace skiff::fuzz
