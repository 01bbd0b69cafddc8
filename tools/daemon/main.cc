// skiffd: opens a node and serves it until told to stop.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/synchronization/mutex.h>
#include <pthread.h>
#include <skiff/node.h>
#include <skiff/server.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "api/etcd_version.h"
#include "daemon/config.h"
#include "daemon/log.h"
#include "store/status_macros.h"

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

absl::Status Serve(Config config) {
  const sigset_t stop_signals = BlockStopSignals();
  // A closed socket, or a file past its size limit, is an error to report and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Debian's Abseil has this debugging aid on, and every lock inside gRPC pays for it.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  RaiseDescriptorLimit();

  config.node.log = Log;
  SKIFF_ASSIGN(const std::unique_ptr<Node> node, Node::Open(config.data_dir, config.node));
  SKIFF_ASSIGN(const std::unique_ptr<Server> server, Server::Start(*node, config.server));
  Log(LogLevel::kInfo,
      absl::StrCat("skiffd " SKIFF_VERSION " is ready on ", absl::StrJoin(server->urls(), ","),
                   " with data in ", config.data_dir));

  int received = 0;
  sigwait(&stop_signals, &received);
  Log(LogLevel::kInfo, received == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
  return absl::OkStatus();
}

int Fail(const absl::Status& status, int exit_code) {
  Log(LogLevel::kError, std::string(status.message()));
  return exit_code;
}

int Main(const std::vector<std::string_view>& arguments) {
  const absl::StatusOr<Config> config = ReadConfig(arguments);
  if (!config.ok()) return Fail(config.status(), kExitUsage);

  if (config->show_help) {
    std::fputs(Usage().c_str(), stdout);
  } else if (config->show_version) {
    std::printf("skiffd " SKIFF_VERSION "\netcd Version: %s\n", kEtcdVersion);
  } else {
    if (const absl::Status status = Serve(*config); !status.ok()) return Fail(status, kExitFailure);
    Log(LogLevel::kInfo, "stopped");
  }
  return 0;
}

}  // namespace
}  // namespace skiff

int main(int argc, char** argv) { return skiff::Main({argv + 1, argv + argc}); }
