#include "backup.h"

#include <absl/strings/str_format.h>
#include <skiff/node.h>

#include <csignal>
#include <optional>
#include <thread>

#include "loads/keys.h"
#include "loads/loads.h"
#include "report.h"

namespace skiff::bench {
namespace {

using std::filesystem::path;

constexpr int64_t kKeys = 1'000'000;
constexpr int kRestoreRounds = 3;

path ArchiveOf(const Settings& settings) { return settings.scratch / "archive"; }

// Waits until a restore would lack nothing, and gives the number of bases written.
int64_t AwaitBackup(const Served& server) {
  constexpr int kBackup = 8, kLag = 3, kBases = 6, kGaps = 7, kFailures = 8;
  const auto client = server.Connect(1);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    const std::string reply = client->Ask("/skiff.v1.Node/Stats", "");
    const std::string_view backup = FieldOf(reply, kBackup).bytes;
    Require(!backup.empty() && FieldOf(backup, kFailures).value == 0, "the backup works");
    Require(FieldOf(backup, kGaps).value == 0, "the backup leaves out no commit");
    if (FieldOf(backup, kLag).value == 0) return FieldOf(backup, kBases).value;
  }
}

// The backup starts after the loading, so that its first base holds every key.
void Load(Served& server, size_t value_bytes, bool with_backup) {
  LoadKeys(server, {.keys = kKeys, .value_bytes = value_bytes});
  Settle(server.pid());
  if (with_backup) {
    std::filesystem::create_directory(ArchiveOf(server.settings));
    server.AddFlag("--backup-to=" + ArchiveOf(server.settings).string());
  }
  server.Restart(SIGTERM);
  if (with_backup) AwaitBackup(server);
  Settle(server.pid());
}

// `kind` is "backup" or "snapshot". The new store must have the last change of `modified`.
Cost Restore(const Settings& settings, const char* kind, const path& source,
             const std::vector<int64_t>& modified) {
  const path directory = settings.scratch / "restored";
  const Cost cost =
      RunToEnd({settings.programs / "skiffctl", kind, "restore", source, "--data-dir", directory});
  const auto newest = std::ranges::max_element(modified);
  const auto found = Node::Open(directory).value()->Get(Key(newest - modified.begin())).value();
  Require(found && found->mod_revision.value == *newest, "a restore has the last change");
  std::filesystem::remove_all(directory);
  return cost;
}

Figure TimeOf(const Cost& cost) { return {1000 * cost.seconds, Unit::kMilliseconds}; }
Figure MemoryOf(const Cost& cost) { return {cost.peak_mib, Unit::kMiB}; }

void MeasurePuts(const Settings& settings, Report& report) {
  Settings beside = settings;
  beside.scratch /= "plain";
  std::filesystem::create_directory(beside.scratch);
  Served with(settings, Side::kSkiff), without(beside, Side::kSkiff);
  Load(with, kValueBytes, /*with_backup=*/true);
  Load(without, kValueBytes, /*with_backup=*/false);
  // The rounds are long, so that each pays for several segments. A new base may fall in them too.
  const Schedule schedule{settings.rounds, 5 * settings.round_length, /*warms_up=*/true};
  report.Add(
      "Put, against no backup",
      Alternate({{&with.process(), Put(with)}, {&without.process(), Put(without)}}, schedule)[0]);
  report.Log(absl::StrFormat("Bases written during the puts: %d", AwaitBackup(with) - 1));
}

void MeasureBase(const Settings& settings, Report& report) {
  const path snapshot = settings.scratch / "snapshot.db";
  std::optional<Served> server(std::in_place, settings, Side::kSkiff);
  Load(*server, kObjectBytes, /*with_backup=*/true);
  RunToEnd(
      {settings.programs / "skiffctl", "--endpoints", server->url(), "snapshot", "save", snapshot});
  const std::vector<int64_t> modified = server->modified;
  server.reset();

  std::vector<Series> times(2), memory(2);
  for (int round = 0; round < kRestoreRounds; ++round) {
    for (const int side : {round % 2, 1 - round % 2}) {
      const Cost cost = side == 0 ? Restore(settings, "backup", ArchiveOf(settings), modified)
                                  : Restore(settings, "snapshot", snapshot, modified);
      times[side].push_back(TimeOf(cost));
      memory[side].push_back(MemoryOf(cost));
    }
  }
  const std::string row =
      absl::StrFormat("Restore of %d MB", modified.size() * kObjectBytes / 1'000'000);
  report.Add(row + ", against a snapshot", times);
  report.Add(row + ", peak memory, against a snapshot", memory);
  std::filesystem::remove(snapshot);
}

void MeasureReplay(const Settings& settings, Report& report) {
  std::optional<Served> server(std::in_place, settings, Side::kSkiff);
  Load(*server, kValueBytes, /*with_backup=*/true);
  const path base_only = settings.scratch / "base-only";
  std::filesystem::copy(ArchiveOf(settings), base_only, std::filesystem::copy_options::recursive);
  const std::vector<int64_t> loaded = server->modified;

  const auto client = server->Connect();
  const Figure puts = Drive(*server, *client, kInFlight, Exactly(server->keys()),
                            [&](int64_t, Done done) { PutAny(*server, *client, std::move(done)); });
  Require(AwaitBackup(*server) == 1, "no second base spares the restore some of the changes");
  const std::vector<int64_t> changed = server->modified;
  server.reset();

  Series rates, memory, base_memory;
  for (int round = 0; round < kRestoreRounds; ++round) {
    const Cost base = Restore(settings, "backup", base_only, loaded);
    const Cost whole = Restore(settings, "backup", ArchiveOf(settings), changed);
    // In a very small run, the difference is lost in the noise.
    const double seconds = std::max(whole.seconds - base.seconds, 0.001);
    rates.push_back({.value = puts.count / seconds,
                     .count = puts.count,
                     .cpu_seconds = std::max(whole.cpu_seconds - base.cpu_seconds, 0.0)});
    memory.push_back(MemoryOf(whole));
    base_memory.push_back(MemoryOf(base));
  }
  const Figure rate{.value = puts.value, .count = puts.count, .cpu_seconds = puts.cpu_seconds};
  report.Add("Changes replayed, against puts taken", {rates, Series(kRestoreRounds, rate)});
  report.Add("Replay, peak memory, against its base alone", {memory, base_memory});
  std::filesystem::remove_all(base_only);
}

struct Part {
  const char* name;
  void (*measure)(const Settings&, Report&);
};

constexpr Part kParts[] = {{"puts", MeasurePuts}, {"base", MeasureBase}, {"replay", MeasureReplay}};

}  // namespace

bool IsBackupPart(const std::string& part) {
  return part == "all" || std::ranges::count(kParts, part, &Part::name) > 0;
}

void ShowBackup(const Settings& settings, const std::string& part) {
  Report report;
  for (const auto& [name, measure] : kParts) {
    if (part != "all" && part != name) continue;
    report.Log(std::string("Loading the store for ") + name);
    measure(settings, report);
    std::filesystem::remove_all(ArchiveOf(settings));
  }
  report.Print("Backup", "Against");
}

}  // namespace skiff::bench
