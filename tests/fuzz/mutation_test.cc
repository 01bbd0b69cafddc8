// Runs each target briefly, with any compiler, on blind changes to its seeds.

#include <gtest/gtest.h>

#include <random>

#include "targets.h"

namespace skiff::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

void Mutate(std::string& input, std::mt19937& random) {
  const size_t at = random() % (input.size() + 1);
  switch (random() % 4) {
    case 0:
      input.erase(at, random() % 8);
      break;
    case 1:
      input.insert(at, input.substr(random() % (input.size() + 1), random() % 16));
      break;
    default:
      input.replace(at, 1, 1, static_cast<char>(random()));
  }
}

using FuzzTest = testing::TestWithParam<Target>;

TEST_P(FuzzTest, TakesItsSeedsAndSurvivesChangesToThem) {
  const std::vector<std::string> seeds = GetParam().seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds)
    EXPECT_TRUE(GetParam().run(seed)) << testing::PrintToString(seed);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string input = seeds[random() % seeds.size()];
    for (int changes = 1 + round % 3; changes > 0; --changes) Mutate(input, random);
    refused += GetParam().run(input) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(, FuzzTest, testing::ValuesIn(AllTargets()),
                         [](const auto& info) { return info.param.name; });

}  // namespace

}  // namespace skiff::fuzz
