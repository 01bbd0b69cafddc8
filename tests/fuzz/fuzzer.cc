// Usage: fuzzer --list
//        fuzzer --target=NAME CORPUS_DIRECTORY [libFuzzer's flags]
// The target's seeds are written to the corpus first.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "targets.h"

namespace {

skiff::fuzz::Target target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::vector<std::string> words(*argv + 1, *argv + *argc);
  for (const skiff::fuzz::Target& known : skiff::fuzz::AllTargets()) {
    if (words.size() < 2) std::cout << known.name << "\n";
    if (words.size() >= 2 && words[0] == std::string("--target=") + known.name) target = known;
  }
  if (target.run == nullptr) std::exit(words.size() < 2 ? 0 : 2);
  for (int i = 0; const std::string& seed : target.seeds()) {
    std::ofstream(std::filesystem::path(words[1]) / ("seed-" + std::to_string(i++))) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
