// What a program that was written against an earlier release may rely on.

#include <skiff/lock.h>

#include <functional>
#include <thread>
#include <unordered_set>

#include "fixture.h"
#include "support/tapped_kv.h"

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

TEST(CompatibilityTest, TheShortCallsKeepTheirExactTypes) {
  using Get = absl::StatusOr<std::optional<KeyValue>> (Kv::*)(std::string);
  using List = absl::StatusOr<std::vector<KeyValue>> (Kv::*)(std::string);
  using Delete = absl::StatusOr<DeleteResponse> (Kv::*)(KeyRange);
  using Put = absl::StatusOr<PutResponse> (Kv::*)(std::string, std::string, LeaseId);
  // These would not compile if the names had overloads.
  testing::StaticAssertTypeEq<decltype(&Kv::Get), Get>();
  testing::StaticAssertTypeEq<decltype(&Kv::List), List>();
  testing::StaticAssertTypeEq<decltype(&Kv::Delete), Delete>();

  const Put put = &Kv::Put;
  EXPECT_OK(std::invoke(put, Must(Node::OpenInMemory()), "a", "v", LeaseId()));
}

TEST(CompatibilityTest, ASlowStoreDoesNotFailALockThatIsFree) {
  const auto node = Must(Node::OpenInMemory());
  TappedKv slow(*node);
  for (const std::chrono::milliseconds timeout : {0ms, 10ms}) {
    slow.before_write = [] { std::this_thread::sleep_for(1500ms); };
    EXPECT_OK(Lock::Acquire(slow, "lock", {.ttl = 1h, .timeout = timeout}));
  }
}

}  // namespace
}  // namespace skiff
