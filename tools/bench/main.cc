// skiff-bench: Skiff and etcd in turn, on the same disk and under the same client.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <map>

#include "embedded.h"
#include "report.h"
#include "served.h"

namespace skiff::bench {
namespace {

constexpr char kUsage[] = R"(usage: skiff-bench [--FLAG=VALUE...]
  --dir=DIR        On the disk to measure (default: the current directory). It needs 6 GB.
  --seconds=N      How long most rows run (default 5). Concurrent puts run six times as long.
  --keys=N         The size of the store (default 1000000). Other counts follow it.
  --only=WORD,...  Only the rows whose names have one of these.
  --sides=skiff    Leave etcd out.
  --chart=FILE     Also draw the ratios, as SVG.
  --growth         Instead, show how Skiff's costs change as a store grows to ten times --keys.
)";

struct Load {
  const char* name;
  Figure (*run)(Served&);
};

// Reads come first, while the store is as it was loaded.
constexpr Load kLoads[] = {
    {"Get", Get},
    {"Paging, keys", Page},
    {"Put", Put},
    {"Put, one client", PutAlone},
    {"Compare-and-put, 2 KB", CompareAndPut},
    {"Watch, 1,000 on one prefix, events", WatchOnePrefix},
    {"Watch, 10,000 on a key each, events", WatchAKeyEach},
    {"Watch, replay of history, events", ReplayHistory},
    {"Lease expiry, p99 lateness", ExpireOneByOne},
    {"Lease expiry, last of 10,000 due together", ExpireTogether},
    {"Lease keep-alive", KeepAlive},
    {"Lease grant", Grant},
};

void MeasureServer(const Settings& settings, Side side, Report& report) {
  const std::string name = side == Side::kSkiff ? "skiffd" : "etcd";
  const auto add = [&](const char* row, const Figure& figure) {
    if (settings.Wants(row)) report.Add(row, side, figure);
  };
  std::vector<std::string> command = {settings.programs / name};
  if (side == Side::kEtcd) command.emplace_back("--quota-backend-bytes=8589934592");
  Served server(settings, command);
  report.Begin(name + ": loading keys");
  server.Start();
  LoadKeys(server);
  Settle(server.pid());
  server.Stop(SIGTERM);
  add("Restart to first reply", {Milliseconds(server.Start()), "ms"});
  Settle(server.pid());
  add("Memory after restart", {MemoryMiB(server.pid(), "VmRSS"), "MiB"});

  for (const auto& [row, run] : kLoads) {
    if (!settings.Wants(row)) continue;
    report.Begin(name + ": " + row);
    Settle(server.pid());
    add(row, run(server));
    if (run != PutAlone) continue;
    add("Memory, peak under gets and puts", {MemoryMiB(server.pid(), "VmHWM"), "MiB"});
    if (!settings.Wants("Restart after kill -9")) continue;
    server.Stop(SIGKILL);
    add("Restart after kill -9", {Milliseconds(server.Start()), "ms"});
  }
}

void Compare(const Settings& settings, const std::vector<Side>& sides, const std::string& chart) {
  const auto wanted =
      std::ranges::count_if(kLoads, [&](const Load& load) { return settings.Wants(load.name); });
  Report report(static_cast<int>((wanted + 2) * std::ssize(sides)) + 1);
  for (const Side side : sides) {
    if (wanted > 0 || settings.Wants("Restart Memory")) MeasureServer(settings, side, report);
  }
  for (const Side side : sides) {
    if (!settings.Wants("Embedded")) break;
    report.Begin("embedded");
    const EmbeddedFigures figures =
        side == Side::kSkiff ? EmbeddedSkiff(settings) : EmbeddedEtcd(settings);
    report.Add("Embedded get", side, figures.get);
    report.Add("Embedded put", side, figures.put);
  }
  if (settings.Wants("Limit")) {
    report.Begin("limits");
    report.Add("Limit: gRPC doing nothing", Side::kSkiff, CallNothing(settings));
    report.Add("Limit: bare RocksDB, 128 puts to a sync", Side::kSkiff, BareRocksDb(settings, 128));
    report.Add("Limit: bare RocksDB, 1 put to a sync", Side::kSkiff, BareRocksDb(settings, 1));
  }
  report.Print();
  if (!chart.empty()) report.Draw(chart);
}

int Main(int argc, char** argv) {
  std::map<std::string, std::string> flags = {
      {"--dir", "."},  {"--seconds", "5"}, {"--keys", "1000000"}, {"--only", ""},
      {"--sides", ""}, {"--chart", ""},    {"--growth", "no"}};
  bool is_valid = true;
  for (const absl::string_view word : std::vector<absl::string_view>(argv + 1, argv + argc)) {
    const std::pair<std::string, std::string> flag = absl::StrSplit(word, absl::MaxSplits('=', 1));
    if (flag.first == "--help") {
      std::cout << kUsage;
      return 0;
    }
    is_valid &= flags.contains(flag.first);
    flags[flag.first] = flag.second;
  }
  Settings settings{.programs = std::filesystem::read_symlink("/proc/self/exe").parent_path(),
                    .scratch = flags["--dir"] + "/skiff-bench-" + std::to_string(getpid()),
                    .only = absl::StrSplit(flags["--only"], ',', absl::SkipEmpty())};
  double seconds = 0;
  if (!is_valid || !absl::SimpleAtod(flags["--seconds"], &seconds) ||
      !(seconds >= 0.01 && seconds <= 600) || !absl::SimpleAtoi(flags["--keys"], &settings.keys) ||
      settings.keys < 1000 || settings.keys > 9'000'000 ||
      (!flags["--sides"].empty() && flags["--sides"] != "skiff")) {
    std::cerr << kUsage << "--seconds is from 0.01 to 600, and --keys from 1000 to 9000000.\n";
    return 2;
  }
  settings.duration =
      std::chrono::duration_cast<Time::duration>(std::chrono::duration<double>(seconds));
  std::vector<Side> sides = {Side::kSkiff};
  if (flags["--sides"].empty()) sides.push_back(Side::kEtcd);

  int code = 0;
  try {
    std::filesystem::create_directories(settings.scratch);
    flags["--growth"] == "no" ? Compare(settings, sides, flags["--chart"]) : ShowGrowth(settings);
  } catch (const std::exception& error) {
    std::cerr << "\nskiff-bench: " << error.what() << "\n";
    code = 1;
  }
  std::error_code ignored;
  std::filesystem::remove_all(settings.scratch, ignored);
  return code;
}

}  // namespace
}  // namespace skiff::bench

int main(int argc, char** argv) {
  if (argc > 2 && argv[1] == std::string_view("--serve-nothing"))
    return skiff::bench::ServeNothing(argc, argv);
  return skiff::bench::Main(argc, argv);
}
