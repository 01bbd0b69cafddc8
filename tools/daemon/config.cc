#include "daemon/config.h"

#include <skiff/admission_controller.h>

#include <vector>

#include "daemon/flags.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

Config Defaults() {
  Config config;
  config.server.name = "default";
  config.server.listen_urls = {"http://localhost:2379"};
  return config;
}

FlagValue Capacity(Budget& budget) {
  return CountValue(budget.capacity, 1, AdmissionController::kMaxCapacity);
}

FlagValue Queue(Budget& budget) {
  return CountValue(budget.max_queued, 0, AdmissionController::kMaxQueued);
}

// Every setting, bound to its place in `config`.
std::vector<Flag> FlagsOf(Config& config) {
  AdmissionOptions& admission = config.node.admission;
  return {
      {"name", TextValue(config.server.name, "NAME"), "This member's name."},
      {"data-dir", TextValue(config.data_dir, "PATH"),
       "Where the data is kept; created if need be. By default, NAME.skiff."},
      {"listen-client-urls", ListValue(config.server.listen_urls, "URL,..."),
       "Where to listen. Port 0 picks a free port."},
      {"advertise-client-urls", ListValue(config.server.advertise_urls, "URL,..."),
       "The addresses that clients are told to use. By default, those listened on."},
      {"cache-size", BytesValue(config.node.cache_bytes), "Memory for caching stored data."},

      {"admission-reads", Capacity(admission.reads), "Small reads under way at once."},
      {"admission-reads-queue", Queue(admission.reads), "Small reads that may wait."},
      {"admission-scans", Capacity(admission.scans),
       "Large reads and replays of history under way at once."},
      {"admission-scans-queue", Queue(admission.scans), "Large reads and replays that may wait."},
      {"admission-writes", Capacity(admission.writes), "Writes under way at once."},
      {"admission-writes-queue", Queue(admission.writes), "Writes that may wait."},
      {"admission-liveness", Capacity(admission.liveness),
       "Keep-alives, expiries, machine-id calls and health checks under way at once."},
      {"admission-liveness-queue", Queue(admission.liveness), "Calls of that kind that may wait."},
      {"admission-timeout",
       DurationValue(admission.queue_timeout, AdmissionController::kMaxTimeout),
       "How long a request may wait before it fails with \"too many requests\"."},
      {"admission-memory-bytes", BytesValue(admission.memory_bytes),
       "Memory for requests under way and replies not yet sent."},

      {"version", SwitchValue(config.show_version), "Print the version and exit."},
      {"help", SwitchValue(config.show_help), "Print this help and exit."},
      {"h", SwitchValue(config.show_help), ""},
  };
}

}  // namespace

absl::StatusOr<Config> ReadConfig(std::span<const std::string_view> arguments) {
  Config config = Defaults();
  SKIFF_TRY(ParseFlags(FlagsOf(config), arguments));
  if (config.data_dir.empty()) config.data_dir = config.server.name + ".skiff";
  return config;
}

std::string Usage() {
  Config config = Defaults();
  return "Usage: skiffd [flags]\n\n"
         "Serves etcd's protocol from one machine, until SIGTERM or SIGINT.\n\n" +
         DescribeFlags(FlagsOf(config)) +
         "\nA SIZE is a number of bytes, KiB, MiB or GiB, such as 64MiB.\n";
}

}  // namespace skiff
