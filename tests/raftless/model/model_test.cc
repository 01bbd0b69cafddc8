// Runs one random workload against a Node and against the model. Answers and events must agree.

#include "model/model.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <skiff/node.h>

#include <algorithm>
#include <concepts>
#include <cstdlib>
#include <memory>
#include <vector>

#include "model/describe.h"
#include "model/workload.h"
#include "support/manual_clock.h"
#include "support/status.h"
#include "support/temp_dir.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;

constexpr int kSteps = 1500;
constexpr auto kTimeout = 30s;

template <typename T>
bool Agree(const absl::StatusOr<T>& a, const absl::StatusOr<T>& b) {
  if (!a.ok() || !b.ok()) return a.ok() == b.ok() && ErrorOf(a.status()) == ErrorOf(b.status());
  if constexpr (std::equality_comparable<T>) {
    return *a == *b;
  } else {
    return Describe(*a) == Describe(*b);
  }
}

template <typename Request, typename T>
void ExpectSame(const Request& request, const absl::StatusOr<T>& node,
                const absl::StatusOr<T>& model) {
  EXPECT_TRUE(Agree(node, model)) << "request: " << Describe(request)
                                  << "\nnode: " << Describe(node) << "\nmodel: " << Describe(model);
}

// A watch, and how far it has been read.
struct OpenWatch {
  WatchRequest request;
  std::unique_ptr<Watcher> watcher;
  Revision next;                // The first revision not yet accounted for.
  Revision compacted_at_start;  // What was compacted before the watch began.
};

class ModelTest : public testing::TestWithParam<uint64_t> {
 protected:
  void Step() {
    const int64_t roll = workload_.Below(200);
    if (roll < 40) return Check(workload_.Put());
    if (roll < 50) return Check(workload_.Delete());
    if (roll < 105) return Check(workload_.Txn());
    if (roll < 150) return Check(workload_.Range());
    if (roll < 155) return Page();
    if (roll < 160) return Check(workload_.Compact());
    if (roll < 167) return Grant();
    if (roll < 170) return Revoke();
    if (roll < 176) return CheckLease(workload_.Lease());
    if (roll < 186) return StartWatch();
    if (roll < 199) return ReadOneWatch();
    Reopen();
  }

  void Check(const RangeRequest& r) { ExpectSame(r, node_->Range(r), model_.Range(r)); }
  void Check(const PutRequest& r) { ExpectSame(r, node_->Put(r), model_.Put(r)); }
  void Check(const DeleteRequest& r) {
    ExpectSame(r, node_->DeleteRange(r), model_.DeleteRange(r));
  }
  void Check(const TxnRequest& r) { ExpectSame(r, node_->Txn(r), model_.Txn(r)); }
  void Check(const CompactRequest& r) { ExpectSame(r, node_->Compact(r), model_.Compact(r)); }

  // Lists in pages with writes in between, which a count remembered from the last page must
  // survive.
  void Page() {
    RangeRequest page{.keys = workload_.Range().keys, .limit = 1 + workload_.Below(6)};
    page.count = true;
    const bool pinned = !workload_.OneIn(3);
    while (!HasFailure()) {
      Check(page);
      const absl::StatusOr<RangeResponse> answer = model_.Range(page);
      if (!answer.ok() || !answer->more) return;
      if (pinned && page.revision.value == 0) page.revision = answer->revision;
      page.keys.key = answer->kvs.back().key + '\0';
      if (workload_.OneIn(3)) Check(workload_.Put());
      if (workload_.OneIn(6)) Check(workload_.Delete());
      if (workload_.OneIn(40)) Check(workload_.Compact());
    }
  }

  void Grant() {
    const LeaseId id = workload_.Lease();
    const std::chrono::seconds ttl(10 + workload_.Below(1000));
    ExpectSame(id, node_->Grant(ttl, id), model_.Grant(ttl, id));
  }

  void Revoke() {
    const LeaseId id = workload_.Lease();
    ExpectSame(id, node_->Revoke(id), model_.Revoke(id));
  }

  void CheckLease(LeaseId id) {
    absl::StatusOr<TimeToLiveResponse> answer = node_->TimeToLive(id, true);
    if (answer.ok()) {
      std::ranges::sort(answer->keys);
      EXPECT_EQ(answer->remaining, answer->granted);
    }
    ExpectSame(id, answer, model_.TimeToLive(id));
  }

  void StartWatch() {
    WatchRequest request = workload_.Watch();
    SCOPED_TRACE(Describe(request));
    absl::StatusOr<std::unique_ptr<Watcher>> watcher = node_->Watch(request);
    if (request.start_revision.value < 0) {
      EXPECT_ERROR(watcher, kCompacted);
      return;
    }
    if (request.keys.is_empty()) {
      EXPECT_ERROR(watcher, kEmptyWatchRange);
      return;
    }
    ASSERT_OK(watcher);
    if (request.keys.key.empty()) request.keys.key.push_back('\0');
    const Revision first =
        request.start_revision.value == 0 ? model_.revision() + 1 : request.start_revision;
    if (first < model_.compact_revision()) {
      EXPECT_ERROR((*watcher)->Next(kTimeout), kCompacted);
      return;
    }
    watches_.push_back({request, *std::move(watcher), first, model_.compact_revision()});
  }

  void ReadOneWatch() {
    if (watches_.empty()) return;
    const auto watch = watches_.begin() + workload_.Below(std::ssize(watches_));
    const bool keep = !workload_.OneIn(3);
    CatchUp(*watch);
    if (!keep) watches_.erase(watch);
  }

  // Reads until the watch has reached the newest revision, or a compaction has rightly ended it.
  void CatchUp(OpenWatch& watch) {
    SCOPED_TRACE(Describe(watch.request));
    const auto deadline = std::chrono::steady_clock::now() + kTimeout;
    while (watch.next <= model_.revision() && !HasFailure()) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "stuck before " << watch.next;
      // Events must come without a progress request. Only a progress report can show that there are
      // no more.
      if (model_.Events(watch.request, watch.next, model_.revision()).empty()) {
        watch.watcher->RequestProgress();
      }
      const absl::StatusOr<WatchResponse> response = watch.watcher->Next(5ms);
      if (absl::IsDeadlineExceeded(response.status())) continue;
      if (IsError(response.status(), Error::kCompacted) && watch.next < model_.compact_revision())
        return;
      ASSERT_OK(response);
      CheckResponse(watch, *response);
    }
  }

  // A response holds exactly the events since the last one, up to its own revision. That rules out
  // gaps, repeats, split revisions and progress that overtakes an event.
  void CheckResponse(OpenWatch& watch, const WatchResponse& response) {
    ASSERT_LE(response.revision, model_.revision());
    ASSERT_GE(response.revision, watch.next - 1);
    std::vector<Event> expected = model_.Events(watch.request, watch.next, response.revision);
    for (size_t i = 0; i < std::min(expected.size(), response.events.size()); ++i) {
      // A compaction during the watch may have come before or after the event was prepared.
      const Revision previous = expected[i].kv.mod_revision - 1;
      if (previous < watch.compacted_at_start ||
          (previous < model_.compact_revision() && !response.events[i].prev_kv)) {
        expected[i].prev_kv.reset();
      }
    }
    EXPECT_TRUE(response.events == expected)
        << "revisions " << watch.next << " to " << response.revision << ", compacted at "
        << model_.compact_revision() << "\nnode: " << Describe(response.events)
        << "\nmodel: " << Describe(expected);
    watch.next = response.revision + 1;
  }

  void Reopen() {
    for (OpenWatch& watch : watches_) CatchUp(watch);
    watches_.clear();
    node_.reset();
    node_ = Open();

    Check(RangeRequest{.keys = KeyRange::All(), .count = true});
    Check(RangeRequest{.keys = KeyRange::All(), .revision = model_.compact_revision()});
    Check(RangeRequest{.keys = KeyRange::All(), .revision = model_.compact_revision() - 1});
    std::vector<LeaseId> leases = Must(node_->Leases());
    std::ranges::sort(leases);
    EXPECT_EQ(leases, model_.Leases());
    for (const LeaseId id : leases) CheckLease(id);
  }

  std::unique_ptr<Node> Open() {
    // With the default caches, with caches that hold a few keys, and with none.
    const int64_t cache_sizes[] = {NodeOptions().cache_bytes, 8 << 10, NodeOptions().cache_bytes,
                                   1};
    return Must(Node::Open(directory_.path(), {.cache_bytes = cache_sizes[GetParam() % 4],
                                               .max_txn_ops = Workload::kMaxTxnOps,
                                               .clock = &clock_}));
  }

  TempDir directory_;
  ManualClock clock_;
  Model model_{Workload::kMaxTxnOps};
  Workload workload_{GetParam(), model_};
  std::unique_ptr<Node> node_;
  std::vector<OpenWatch> watches_;
};

TEST_P(ModelTest, NodeAgreesWithTheModel) {
  SCOPED_TRACE(absl::StrCat("replay with: SKIFF_SEED=", GetParam(),
                            " build/bin/raftless_test --gtest_filter='*ModelTest*'"));
  ASSERT_NO_THROW(node_ = Open());
  for (int step = 0; step < kSteps && !HasFailure(); ++step) {
    SCOPED_TRACE(absl::StrCat("step ", step));
    ASSERT_NO_THROW(Step());
  }
  if (HasFailure()) return;
  ASSERT_NO_THROW(Reopen());
  EXPECT_GT(model_.revision(), Revision(kSteps / 10)) << "the workload hardly wrote";
}

std::vector<uint64_t> Seeds() {
  const char* chosen = std::getenv("SKIFF_SEED");  // NOLINT(concurrency-mt-unsafe): before main.
  if (chosen == nullptr) return {1, 2, 3, 4};
  uint64_t seed = 0;
  if (!absl::SimpleAtoi(chosen, &seed)) throw std::invalid_argument("SKIFF_SEED is not a number");
  return {seed};
}

INSTANTIATE_TEST_SUITE_P(Seed, ModelTest, testing::ValuesIn(Seeds()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace skiff
