// skiffd: opens a node and serves it until told to stop.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <pthread.h>
#include <skiff/node.h>
#include <skiff/server.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "api/wire/etcd_version.h"
#include "daemon/auto_tls.h"
#include "daemon/config.h"
#include "daemon/log.h"
#include "daemon/systemd.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

// Threads inherit the mask, so this must come before the first of them starts. A signal that
// arrives during start-up then waits for sigwait(), and the stop is still a clean one.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Each client needs a descriptor, and the usual soft limit is only 1,024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void LogConfigWarnings(const Config& config) {
  for (const std::string& warning : config.warnings) Log(LogLevel::kWarning, warning);
  if (!config.ignored_flags.empty()) {
    Log(LogLevel::kInfo, "ignoring settings that Skiff has no use for: " +
                             absl::StrJoin(config.ignored_flags, ", "));
  }
}

absl::Status Serve(Config config) {
  const sigset_t stop_signals = BlockStopSignals();
  // A closed socket, or a file past its size limit, is an error to report and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  RaiseDescriptorLimit();

  LogConfigWarnings(config);
  config.node.log = Log;
  SKIFF_ASSIGN(const std::unique_ptr<Node> node, Node::Open(config.data_dir, config.node));
  if (config.auto_tls) SKIFF_TRY(UseSelfSignedCertificate(config));
  SKIFF_ASSIGN(const std::unique_ptr<Server> server, Server::Start(*node, config.server));
  Log(LogLevel::kInfo,
      absl::StrCat("skiffd " SKIFF_VERSION " is ready on ", absl::StrJoin(server->urls(), ","),
                   " with data in ", config.data_dir));
  NotifySystemd("READY=1");

  int received = 0;
  sigwait(&stop_signals, &received);
  NotifySystemd("STOPPING=1");
  Log(LogLevel::kInfo, received == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
  return absl::OkStatus();
}

int Fail(const absl::Status& status, int exit_code) {
  LogFatal(absl::StrCat(status.message(), absl::IsDataLoss(status)
                                              ? "; restore a backup, or see skiffctl salvage --help"
                                              : ""));
  return exit_code;
}

std::vector<std::string_view> Environment() {
  std::vector<std::string_view> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

int Main(const std::vector<std::string_view>& arguments) {
  const absl::StatusOr<Config> config = ReadConfig(arguments, Environment());
  if (!config.ok()) return Fail(config.status(), kExitUsage);

  if (config->show_help) {
    std::fputs(Usage().c_str(), stdout);
  } else if (config->show_version) {
    std::printf("skiffd " SKIFF_VERSION "\netcd Version: %s\n", kEtcdVersion);
  } else {
    if (const absl::Status status = OpenLog(config->log); !status.ok())
      return Fail(status, kExitUsage);
    if (const absl::Status status = Serve(*config); !status.ok()) return Fail(status, kExitFailure);
    Log(LogLevel::kInfo, "stopped");
  }
  return 0;
}

}  // namespace
}  // namespace skiff

int main(int argc, char** argv) { return skiff::Main({argv + 1, argv + argc}); }
