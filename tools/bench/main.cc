// skiff-bench: Skiff and etcd in turn, on the same disk and under the same client.

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <iostream>
#include <map>

#include "embedded.h"
#include "report.h"
#include "served.h"

namespace skiff::bench {
namespace {

constexpr char kUsage[] = R"(usage: skiff-bench [--FLAG=VALUE...]
  --dir=DIR        On the disk to measure (default: the current directory). It needs 8 GB.
  --seconds=N      How long most rows run (default 5). Concurrent puts run six times as long.
  --keys=N         The size of the store (default 1000000). Other counts follow it, though
                   the names of rows do not.
  --only=WORD,...  Only the rows whose names start with one of these.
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

constexpr char kRestart[] = "Restart to first reply";
constexpr char kMemory[] = "Memory after restart";
constexpr char kPeakMemory[] = "Memory, peak under gets and puts";
constexpr char kRestartAfterKill[] = "Restart after kill -9";
constexpr char kEmbeddedGet[] = "Embedded get";
constexpr char kEmbeddedPut[] = "Embedded put";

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
  add(kRestart, {Milliseconds(server.Start()), "ms"});
  Settle(server.pid());
  add(kMemory, {MemoryMiB(server.pid(), "VmRSS"), "MiB"});

  for (const auto& [row, run] : kLoads) {
    if (settings.Wants(row)) {
      report.Begin(name + ": " + row);
      Settle(server.pid());
      try {
        add(row, run(server));
      } catch (const std::exception& error) {
        throw std::runtime_error(name + ": " + row + ": " + error.what());
      }
    }
    if (run != PutAlone) continue;
    add(kPeakMemory, {MemoryMiB(server.pid(), "VmHWM"), "MiB"});
    server.Stop(SIGKILL);
    add(kRestartAfterKill, {Milliseconds(server.Start()), "ms"});
  }
}

void Compare(const Settings& settings, const std::vector<Side>& sides, const std::string& chart) {
  const auto wanted =
      std::ranges::count_if(kLoads, [&](const Load& load) { return settings.Wants(load.name); });
  Report report(static_cast<int>((wanted + 2) * std::ssize(sides)) + 3);
  const auto wants_any = [&](std::initializer_list<const char*> rows) {
    return std::ranges::any_of(rows, [&](const char* row) { return settings.Wants(row); });
  };
  for (const Side side : sides) {
    if (wanted == 0 && !wants_any({kRestart, kMemory, kPeakMemory, kRestartAfterKill})) break;
    MeasureServer(settings, side, report);
  }
  for (const Side side : sides) {
    if (!wants_any({kEmbeddedGet, kEmbeddedPut})) break;
    report.Begin("embedded");
    const EmbeddedFigures figures =
        side == Side::kSkiff ? EmbeddedSkiff(settings) : EmbeddedEtcd(settings);
    report.Add(kEmbeddedGet, side, figures.get);
    report.Add(kEmbeddedPut, side, figures.put);
  }
  const auto add_limit = [&](const char* row, auto measure) {
    if (!settings.Wants(row)) return;
    report.Begin(row);
    report.Add(row, Side::kSkiff, measure());
  };
  add_limit("Limit: gRPC doing nothing, on one thread", [&] { return CallNothing(settings); });
  add_limit("Limit: bare RocksDB, 128 puts to a sync", [&] { return BareRocksDb(settings, 128); });
  add_limit("Limit: bare RocksDB, 1 put to a sync", [&] { return BareRocksDb(settings, 1); });
  Require(!report.empty(), "--only gives the start of some row's name");
  report.Print();
  if (!chart.empty()) report.Draw(chart);
}

// Runs `work` in a child, so that its files are removed however it ends.
int Supervise(const std::filesystem::path& scratch, const std::function<void()>& work) {
  static pid_t child;
  child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      work();
      return 0;
    } catch (const std::exception& error) {
      std::cerr << "\nskiff-bench: " << error.what() << "\n";
      return 1;
    }
  }
  int status = -1;
  if (child > 0) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (const int stop : {SIGINT, SIGTERM, SIGHUP})
      std::signal(stop, [](int) { kill(child, SIGKILL); });
    waitpid(child, &status, 0);
    while (wait(nullptr) > 0) continue;  // Its servers, which die with it.
  }
  std::error_code ignored;
  std::filesystem::remove_all(scratch, ignored);
  return status == 0 ? 0 : 1;
}

int Refuse(const std::string& why) {
  std::cerr << "skiff-bench: " << why << "; see --help\n";
  return 2;
}

int Main(int argc, char** argv) {
  std::map<std::string, std::string> flags = {{"--dir", "."},        {"--seconds", "5"},
                                              {"--keys", "1000000"}, {"--only", ""},
                                              {"--sides", "both"},   {"--chart", ""}};
  bool growth = false;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    const std::pair<std::string, std::string> flag = absl::StrSplit(word, absl::MaxSplits('=', 1));
    if (word == "--help") {
      std::cout << kUsage;
      return 0;
    }
    if (word == "--growth") {
      growth = true;
    } else if (flags.contains(flag.first) && !flag.second.empty()) {
      flags[flag.first] = flag.second;
    } else {
      return Refuse("\"" + absl::CHexEscape(word) + "\" is not a known --FLAG=VALUE");
    }
  }

  Settings settings{.programs = std::filesystem::read_symlink("/proc/self/exe").parent_path(),
                    .scratch = flags["--dir"] + "/skiff-bench-" + std::to_string(getpid()),
                    .only = absl::StrSplit(flags["--only"], ',', absl::SkipEmpty())};
  double seconds = 0;
  if (!absl::SimpleAtod(flags["--seconds"], &seconds) || !(seconds >= 0.01 && seconds <= 600)) {
    return Refuse("--seconds must be from 0.01 to 600");
  }
  settings.duration =
      std::chrono::duration_cast<Time::duration>(std::chrono::duration<double>(seconds));
  if (!absl::SimpleAtoi(flags["--keys"], &settings.keys) || settings.keys < 1000 ||
      settings.keys > 9'000'000) {
    return Refuse("--keys must be from 1000 to 9000000");
  }
  std::vector<Side> sides = {Side::kSkiff};
  if (flags["--sides"] == "both") {
    sides.push_back(Side::kEtcd);
  } else if (flags["--sides"] != "skiff") {
    return Refuse("--sides must be both or skiff");
  }
  const std::string& chart = flags["--chart"];
  if (!chart.empty() && !std::ofstream(chart, std::ios::app))
    return Refuse("--chart cannot be written");
  if (std::error_code error; !std::filesystem::create_directory(settings.scratch, error)) {
    return Refuse("--dir cannot be used: " + error.message());
  }
  return Supervise(settings.scratch,
                   [&] { growth ? ShowGrowth(settings) : Compare(settings, sides, chart); });
}

}  // namespace
}  // namespace skiff::bench

int main(int argc, char** argv) {
  if (argc > 2 && argv[1] == std::string_view("--serve-nothing"))
    return skiff::bench::ServeNothing(argc, argv);
  return skiff::bench::Main(argc, argv);
}
