#include "growth.h"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <algorithm>

#include "node_calls.h"
#include "process.h"

namespace skiff::bench {
namespace {

double DiskMiB(const std::filesystem::path& directory) {
  double bytes = 0;
  std::error_code deleted_meanwhile;
  for (const auto& file : std::filesystem::directory_iterator(directory / "db")) {
    const uintmax_t size = file.file_size(deleted_meanwhile);
    if (!deleted_meanwhile) bytes += static_cast<double>(size);
  }
  return bytes / (1 << 20);
}

// For a store with the keys below `keys`. One client does each kind of call in turn.
void Show(const std::string& state, Kv& kv, int64_t keys, const Settings& settings) {
  const Time::duration duration = settings.round_length;
  Settle(getpid());
  Repeat(1, duration, [&] { GetAny(kv, keys); });  // Warms the cache.
  const Figure get = Repeat(1, duration, [&] { GetAny(kv, keys); });
  // The page runs to the end of the prefix, so that it must pass whatever was deleted.
  const Figure page = Repeat(1, duration, [&] {
    const KeyRange rest =
        KeyRange::Between(Key(std::max<int64_t>(keys - 1 - Random(200), 0)), "/key0");
    Require(!kv.Range({.keys = rest, .limit = 100}).value().kvs.empty(), "a page has keys");
  });
  const Figure put = Repeat(1, duration, [&] { PutAny(kv, keys); });
  absl::PrintF("| %s | %.0f | %.0f | %.0f | %.0f | %.0f | %.0f |\n", state, 1000 * get.p50_ms,
               1000 * get.p99_ms, 1000 * page.p50_ms, 1000 * put.p50_ms,
               MemoryMiB(getpid(), "VmRSS"), DiskMiB(settings.scratch / "growth"));
  std::fflush(stdout);
}

}  // namespace

void ShowGrowth(const Settings& settings) {
  const std::filesystem::path directory = settings.scratch / "growth";
  absl::PrintF(
      "| Store | Get, µs | Its p99 | Last page, µs | Put, µs | Memory, MiB | Disk, MiB |\n");
  absl::PrintF("|---|--:|--:|--:|--:|--:|--:|\n");
  std::unique_ptr<Node> node = Node::Open(directory).value();
  Fill(*node, 0, 1);
  Show("1 key", *node, 1, settings);
  // One transaction cannot put a key twice, so many threads must share the syncs.
  while (node->Get(Key(0)).value()->version < settings.keys) {
    Repeat(kInFlight, settings.round_length / 4, [&] { PutAny(*node, 1); });
  }
  Show(absl::StrFormat("That key, rewritten %d times", settings.keys), *node, 1, settings);

  int64_t keys = 0;
  for (const int64_t goal : {settings.keys / 10, settings.keys, settings.keys * 10}) {
    Fill(*node, std::exchange(keys, goal), goal);
    Show(absl::StrFormat("%d keys", keys), *node, keys, settings);
  }

  const int64_t kept = keys - settings.keys;
  Revision revision;
  for (int64_t first = kept; first < keys; first += 1000) {
    revision = node->Delete(KeyRange::Between(Key(first), Key(first + 1000))).value().revision;
  }
  Require(node->Compact({revision, /*physical=*/true}).ok(), "history can be compacted");
  Show(absl::StrFormat("The last %d deleted and compacted", settings.keys), *node, kept, settings);
  node.reset();
  std::filesystem::remove_all(directory);
}

}  // namespace skiff::bench
