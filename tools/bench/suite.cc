#include "suite.h"

#include <fnmatch.h>

#include <cmath>
#include <csignal>
#include <deque>
#include <future>
#include <stdexcept>

#include "bare_rocksdb.h"
#include "embedded.h"
#include "loads/keys.h"
#include "loads/loads.h"

namespace skiff::bench {
namespace {

// A workload's share of the time, which is what keeps a whole run to minutes.
struct Pace {
  double rounds;  // As a part of --rounds. There is always at least one.
  double length;  // As a multiple of --seconds.
  bool warms_up;
};

constexpr Pace kShort{1, 0.5, true};
constexpr Pace kNormal{1, 1, true};
constexpr Pace kLong{1, 1.5, true};     // Writes, whose background work comes in bursts.
constexpr Pace kSlow{0.6, 0.5, false};  // A round takes seconds, however short it is asked to be.
constexpr Pace kOnce{0, 1, false};      // It uses up its store, or mostly waits for timers.
constexpr Pace kQuiet{0, 5, false};     // So little happens that it needs one long look.

// `Subject` is Served or Embedded.
template <typename Subject>
struct Workload {
  std::vector<std::string> rows;  // One for each figure of a round.
  Pace pace;
  Round (*prepare)(Subject&);
};

struct Store {
  const char* name;
  Contents contents;
  std::vector<Workload<Served>> workloads;
};

// In each store the reads come first, while it is as it was loaded.
const Store kStores[] = {
    {"the large store",
     {.keys = 1'000'000},
     {
         {{"Restart to first reply", "Memory after restart"}, kSlow, Restart},
         {{"Get"}, kNormal, Get},
         {{"Get, TLS"}, kNormal, GetByTls},
         {{"Paging, keys"}, kSlow, Page},
         {{"Count of 100,000 keys, CPU"}, kShort, Count},
         {{"First page of 100,000 keys, CPU"}, kShort, FirstPage},
         {{"Put"}, kLong, Put},
         {{"Put, TLS"}, kLong, PutByTls},
         {{"Put, one client"}, kShort, PutAlone},
         {{"Memory, peak under gets and puts"}, kOnce, PeakMemory},
         {{"Restart after kill -9"}, kSlow, RestartAfterKill},
         {{"Compare-and-put, 2 KB"}, kLong, CompareAndPut},
         {{"Compare-and-put, 2 KB, TLS"}, kLong, CompareAndPutByTls},
         {{"Watch, 1,000 on one prefix, events"}, kSlow, WatchOnePrefix},
         {{"Watch, 10,000 on a key each, events"}, kShort, WatchAKeyEach},
         {{"Watch, replay of history, events"}, kSlow, ReplayHistory},
         {{"Lease expiry, p99 lateness"}, kOnce, ExpireOneByOne},
         {{"Lease expiry, last of 10,000 due together"}, kOnce, ExpireTogether},
         {{"Lease keep-alive"}, kShort, KeepAlive},
         {{"Lease grant"}, kShort, Grant},
     }},
    {"the small store",
     {.keys = 100'000},
     {
         {{"Get, 100,000 keys"}, kNormal, Get},
         {{"Idle, disk writes", "Idle, CPU"}, kQuiet, Idle},
         {{"Two puts a second, disk writes", "Two puts a second, CPU"}, kQuiet, PutSlowly},
         {{"Put, 100,000 keys"}, kLong, Put},
         {{"First key, fresh prefix", "First key, after 100,000 deleted",
           "First key, after deletions over fresh"},
          kSlow,
          FirstKey},
     }},
    {"the store of objects",
     {.keys = 50'000, .value_bytes = kObjectBytes},
     {{{"Kubernetes-like mix, updates"}, kLong, KubernetesMix}}},
    {"an empty store",
     {},
     {{{"2,000 TLS connections, descriptors each", "2,000 TLS connections, memory"},
       kOnce,
       ManyConnections}}},
    {"the shuffled store",
     {.keys = 1'000'000, .is_shuffled = true},
     {
         {{"Paging, scattered values, keys"}, kSlow, Page},
         {{"Delete a million keys", "Delete a million keys, peak memory"}, kOnce, DeleteAll},
     }},
    {"the leased store",
     {.keys = 1'000'000, .is_leased = true},
     {{{"Revoke a million keys", "Revoke a million keys, peak memory"}, kOnce, RevokeAll}}},
};

const std::vector<Workload<Embedded>> kEmbeddedWorkloads = {
    {{"Embedded get"}, kShort, EmbeddedGet},
    {{"Embedded put"}, kLong, EmbeddedPut},
};

constexpr std::pair<const char*, int> kLimits[] = {
    {"Limit: bare RocksDB, 128 puts to a sync", 128},
    {"Limit: bare RocksDB, 1 put to a sync", 1},
};

bool Matches(const std::string& pattern, const std::string& row) {
  return fnmatch(pattern.c_str(), row.c_str(), FNM_CASEFOLD) == 0;
}

// Whether --only asks for a row, for any row of a workload, or for any of several workloads.
bool Wants(const Settings& settings, const std::string& row) {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, row); };
  return settings.only.empty() || std::ranges::any_of(settings.only, matches);
}
template <typename Subject>
bool Wants(const Settings& settings, const Workload<Subject>& workload) {
  return std::ranges::any_of(workload.rows, [&](const auto& row) { return Wants(settings, row); });
}
template <typename Subject>
bool Wants(const Settings& settings, const std::vector<Workload<Subject>>& workloads) {
  return std::ranges::any_of(workloads, [&](const auto& one) { return Wants(settings, one); });
}

// Does work that is not measured for all the sides at once, which saves time.
void ForEachSide(const Settings& settings, const std::function<void(size_t side)>& work) {
  std::vector<std::future<void>> running(settings.sides.size());
  for (size_t side = 0; side < running.size(); ++side) {
    running[side] = std::async(std::launch::async, work, side);
  }
  for (std::future<void>& side : running) side.get();
}

// Makes a failure say where it happened.
Round Labelled(std::string label, Round round) {
  return [label = std::move(label), round = std::move(round)](Time::duration length) {
    try {
      return round(length);
    } catch (const std::exception& error) {
      throw std::runtime_error(label + ": " + error.what());
    }
  };
}

template <typename Subject>
void Measure(const Settings& settings, const Workload<Subject>& workload,
             std::deque<Subject>& subjects, Report& report) {
  if (!Wants(settings, workload)) return;
  std::vector<Competitor> sides(subjects.size());
  ForEachSide(settings, [&](size_t side) {
    const char* const name = settings.sides[side] == Side::kSkiff ? "Skiff: " : "etcd: ";
    Subject& subject = subjects[side];
    sides[side] = {&subject.process(),
                   Labelled(name + workload.rows[0], workload.prepare(subject))};
    Settle(subject.process().pid());
  });
  const Pace& pace = workload.pace;
  const Schedule schedule{.rounds = std::max<int>(std::lround(pace.rounds * settings.rounds), 1),
                          .length = FromSeconds(pace.length * Seconds(settings.round_length)),
                          .warms_up = pace.warms_up};
  const std::vector<std::vector<Series>> rows = Alternate(sides, schedule);
  for (size_t row = 0; row < rows.size(); ++row) {
    if (Wants(settings, workload.rows[row])) report.Add(workload.rows[row], rows[row]);
  }
}

void MeasureServers(const Settings& settings, const Store& store, Report& report) {
  report.Log(std::string("Loading ") + store.name);
  std::deque<Served> servers;
  for (const Side side : settings.sides) servers.emplace_back(settings, side);
  ForEachSide(settings, [&](size_t side) {
    LoadKeys(servers[side], store.contents);
    Settle(servers[side].pid());
  });
  // No row should find in memory what the loading left there.
  for (Served& server : servers) server.Restart(SIGTERM);
  for (const auto& workload : store.workloads) Measure(settings, workload, servers, report);
}

void MeasureEmbedded(const Settings& settings, Report& report) {
  report.Log("Loading the embedded store");
  std::deque<Embedded> stores;
  for (const Side side : settings.sides) stores.emplace_back(settings, side);
  for (Embedded& store : stores) store.AwaitLoading();
  for (const auto& workload : kEmbeddedWorkloads) Measure(settings, workload, stores, report);
}

}  // namespace

std::vector<std::string> RowsMatching(const std::string& pattern) {
  std::vector<std::string> rows;
  const auto add = [&rows](const auto& workloads) {
    for (const auto& one : workloads) rows.insert(rows.end(), one.rows.begin(), one.rows.end());
  };
  for (const Store& store : kStores) add(store.workloads);
  add(kEmbeddedWorkloads);
  for (const auto& [row, batch] : kLimits) rows.emplace_back(row);
  std::erase_if(rows, [&](const std::string& row) { return !Matches(pattern, row); });
  return rows;
}

void RunSuite(const Settings& settings, Report& report) {
  for (const Store& store : kStores) {
    if (Wants(settings, store.workloads)) MeasureServers(settings, store, report);
  }
  if (Wants(settings, kEmbeddedWorkloads)) MeasureEmbedded(settings, report);
  for (const auto& [row, batch] : kLimits) {
    if (Wants(settings, row)) report.Add(row, {Series{BareRocksDb(settings, batch)}});
  }
}

}  // namespace skiff::bench
