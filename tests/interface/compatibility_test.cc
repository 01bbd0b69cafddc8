// What a program that was written against an earlier release may rely on.

#include <functional>
#include <unordered_set>

#include "fixture.h"

// Release 0.1.0 has no hashes, so its programs define their own.
template <>
struct std::hash<skiff::Revision> {
  size_t operator()(skiff::Revision revision) const { return hash<int64_t>()(revision.value); }
};

namespace skiff {
namespace {

TEST(CompatibilityTest, AProgramMayHashARevisionItself) {
  EXPECT_EQ(std::unordered_set({Revision(2), Revision(2), Revision(3)}).size(), 2);
}

}  // namespace
}  // namespace skiff
