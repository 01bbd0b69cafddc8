// A node runs on a FragileDisk, and now and then we note what a power cut would leave and what has
// been promised by then. Each such image must open, and keep those promises. The node then restarts
// from one of them, so that cuts also fall during recovery. Some runs also meet a failing disk, or
// a full one. The seed fixes the choices, but not the timing of RocksDB's threads.

#include <absl/strings/str_cat.h>
#include <skiff/machine_lease_manager.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <map>

#include "durability/fragile_disk.h"
#include "fixture.h"
#include "raftless/engine.h"
#include "raftless/local_node.h"
#include "store/offline/verify.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using Fault = FragileDisk::Fault;
using Contents = std::map<std::string, KeyValue>;

constexpr char kData[] = "/data/";

void Require(bool holds, const std::string& promise) {
  if (!holds) throw std::runtime_error("broken: " + promise);
}

struct Crash {
  FragileDisk::Image image;
  Revision promised;        // Acknowledged or watched.
  int32_t machine_ids = 0;  // Handed out.
  LeaseId lease{};          // Granted, and long-lived.
};

class History {
 public:
  History(uint64_t seed, bool sync) : random_(seed), disk_random_(seed) {
    options_.unsafe_no_sync = !sync;
    if (seed % 4 == 0) options_.cache_bytes = NodeOptions().cache_bytes;
  }

  // Gives the number of crash points checked. Throws if a promise is broken.
  int Run() {
    int checked = 0;
    Crash last{.promised = Revision(1)};
    for (int round = 0; round < 5; ++round) {
      const std::vector<Crash> crashes = Live(last);
      for (const Crash& crash : crashes) Check(crash);
      checked += static_cast<int>(crashes.size());
      if (!crashes.empty()) last = crashes[random_() % crashes.size()];
    }
    return checked;
  }

 private:
  absl::StatusOr<std::unique_ptr<Node>> Open(const FragileDisk& disk) {
    SKIFF_ASSIGN(auto engine, Engine::Open(directory_.path(), options_, disk.env()));
    return std::make_unique<LocalNode>(std::move(engine));
  }

  std::vector<Crash> Live(const Crash& start) {
    std::erase_if(events_,
                  [&](const Event& event) { return event.kv.mod_revision > start.promised; });
    promised_ = start.promised;
    machine_ids_ = start.machine_ids;
    lease_ = start.lease;

    const auto fault = static_cast<Fault>(random_() % 3);
    const int64_t first = static_cast<int64_t>(random_() % 400);
    const int64_t last =
        first + static_cast<int64_t>(fault == Fault::kNoSpace ? random_() % 20 : 0);
    std::vector<Crash> crashes;
    int64_t operation = 0;
    const FragileDisk disk(start.image, [&](const FragileDisk::Cut& cut) {
      if (disk_random_() % 16 == 0) {
        crashes.push_back({cut(disk_random_), promised_, machine_ids_, lease_});
      }
      ++operation;
      return first <= operation && operation <= last ? fault : Fault::kNone;
    });
    if (const auto node = Open(disk); node.ok()) {
      Work(**node);
    } else {
      Require(fault != Fault::kNone, "the store opens: " + node.status().ToString());
    }
    return crashes;
  }

  void Promise(Revision revision) {
    for (Revision known = promised_; known < revision;)
      promised_.compare_exchange_weak(known, revision);
  }

  void Work(Node& node) {
    const auto watcher =
        Must(node.Watch({.keys = KeyRange::All(), .start_revision = promised_.load() + 1}));
    const auto drain = [&] {
      const Revision newest = Must(node.Range({.keys = "any"})).revision;
      while ((events_.empty() ? Revision(1) : events_.back().kv.mod_revision) < newest) {
        const WatchResponse response = Must(watcher->Next(kTimeout));
        events_.insert(events_.end(), response.events.begin(), response.events.end());
        Promise(response.revision);
      }
    };
    Store& store = LocalNode::EngineOf(node)->store();
    for (int step = 0; step < 60 && store.failure().ok(); ++step) {
      drain();
      Step(node);
      Require(Eventually([&] { return store.is_writable() || !store.failure().ok(); }),
              "writing resumes when there is room");
    }
    drain();
  }

  void Step(Node& node) {
    const uint64_t dice = random_() % 100;
    if (dice < 5) {
      clock_.Advance(3s);
      node.KeepAlive(brief_lease_).IgnoreError();  // It is overdue, so this waits for its end.
    } else if (dice < 13) {
      brief_lease_ = node.Grant(2s).value_or(LeaseResponse()).id;
    } else if (dice < 16) {
      if (const auto lease = node.Grant(1'000'000s); lease.ok()) lease_ = lease->id;
    } else if (dice < 23) {
      node.Compact({promised_.load() - static_cast<int64_t>(random_() % 5), random_() % 2 == 0})
          .IgnoreError();
    } else if (dice < 30) {
      if (const auto lease = TakeMachineId(node); lease.ok()) {
        Require(lease->machine_id >= machine_ids_, "a machine id is issued once");
        machine_ids_ = lease->machine_id + 1;
      }
    } else {
      WriteTogether(*LocalNode::EngineOf(node));
    }
  }

  absl::StatusOr<MachineLease> TakeMachineId(Kv& kv) {
    return MachineLeaseManager(*NewMachineLeaseStore(kv))
        .Acquire("ids", {std::to_string(random_())}, 16, MachineLeaseManager::kForever);
  }

  // Each transaction does the same to a key and its twin.
  void WriteTogether(Engine& engine) {
    // Now and then there are enough for one batch to be applied while another is synced.
    const size_t more = random_() % 16 == 0 ? 2 * Committer::kJobsWorthWaking : 0;
    std::vector<Pending<TxnResponse>> writes(1 + random_() % 4 + more);
    for (Pending<TxnResponse>& write : writes) {
      const std::string key = kData + std::to_string(random_() % 10);
      std::string value(random_() % 8 == 0 ? random_() % 40'000 : random_() % 600, '\0');
      if (random_() % 4 != 0) std::ranges::generate(value, std::ref(random_));
      const LeaseId lease = random_() % 3 == 0 ? brief_lease_ : LeaseId();
      TxnRequest txn{.then = {PutRequest{key, value, lease}, PutRequest{key + "'", value, lease}}};
      if (random_() % 6 == 0) txn.then = {DeleteRequest{KeyRange::Prefix(key)}};
      engine.keys().Txn({}, txn,
                        [this, done = write.done()](absl::StatusOr<TxnResponse> outcome) mutable {
                          if (outcome.ok()) Promise(outcome->revision);
                          done(std::move(outcome));
                        });
    }
    for (const Pending<TxnResponse>& write : writes) write.Wait().IgnoreError();
  }

  void Check(const Crash& crash) {
    const FragileDisk disk(crash.image);
    {
      const std::unique_ptr<Node> node = Must(Open(disk));
      const RangeResponse now = Must(node->Range({.keys = KeyRange::Prefix(kData)}));
      Require(now.revision >= crash.promised, "no revision is lost or issued twice");
      CheckHistory(*node, crash.promised);
      Require(now.kvs.size() % 2 == 0, "a transaction is whole");
      for (size_t i = 0; i < now.kvs.size(); i += 2) {
        KeyValue twin = now.kvs[i];
        twin.key += "'";
        Require(twin == now.kvs[i + 1], "a transaction is whole");
      }
      if (crash.lease) Require(node->TimeToLive(crash.lease).ok(), "a lease is kept");
      Require(Must(TakeMachineId(*node)).machine_id >= crash.machine_ids,
              "a machine id is issued once");
    }
    Must(VerifyStore(directory_.path(), {.env = disk.env()}));
  }

  // Compares the keys at the compact revision, and at `promised`, with what was watched.
  void CheckHistory(Node& node, Revision promised) const {
    const Revision compact_revision = LocalNode::EngineOf(node)->store().view()->state.compacted;
    for (const Revision at : {std::max(compact_revision, Revision(1)), promised}) {
      Contents expected;
      for (const Event& event : events_) {
        if (event.kv.mod_revision > at) break;
        expected[event.kv.key] = event.kv;
        if (event.type == Event::Type::kDelete) expected.erase(event.kv.key);
      }
      Contents found;
      for (const KeyValue& kv : Must(node.Range({.keys = KeyRange::All(), .revision = at})).kvs) {
        found[kv.key] = kv;
      }
      Require(found == expected,
              absl::StrCat("the keys at ", at.value, " are as they were watched"));
    }
  }

  std::mt19937_64 random_;
  std::mt19937_64 disk_random_;
  TempDir directory_;
  ManualClock clock_;
  // A small cache makes for small memtables, and so for many flushes and compactions.
  NodeOptions options_{.cache_bytes = 256 << 10, .clock = &clock_};
  std::vector<Event> events_;
  LeaseId brief_lease_;
  std::atomic<Revision> promised_;
  std::atomic<int32_t> machine_ids_;
  std::atomic<LeaseId> lease_;
};

void CheckCrashPoints(int wanted) {
  const char* given = std::getenv("SKIFF_SEED");
  int checked = 0;
  for (uint64_t seed = given != nullptr ? std::stoull(given) : 1; checked < wanted; ++seed) {
    ASSERT_NO_THROW(checked += History(seed, /*sync=*/true).Run())
        << "replay with: SKIFF_SEED=" << seed
        << " build/bin/raftless_test --gtest_filter='PowerLossTest.No*'";
  }
  std::cout << checked << " crash points\n";
}

TEST(PowerLossTest, NothingPromisedIsLost) { CheckCrashPoints(300); }
TEST(PowerLossSlowTest, NothingPromisedIsLost) { CheckCrashPoints(10'000); }

TEST(PowerLossTest, TheCheckFailsWithoutSyncs) {
  EXPECT_THAT([] { History(1, /*sync=*/false).Run(); },
              testing::ThrowsMessage<std::runtime_error>(testing::AnyOf(
                  testing::HasSubstr("no revision is lost"), testing::HasSubstr("corruption"))));
}

}  // namespace
}  // namespace skiff
