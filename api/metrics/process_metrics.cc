#include "api/metrics/process_metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace skiff {
namespace {

std::chrono::nanoseconds ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

struct Stat {
  int64_t start_ticks = 0;  // Since the machine booted.
  int64_t virtual_bytes = 0;
  int64_t resident_pages = 0;
};

std::optional<Stat> ReadStat() {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  // Field 2 is the program's name, in brackets, and may hold anything. We want fields 22 to 24.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 22; ++field) fields >> skipped;
  Stat stat;
  if (fields >> stat.start_ticks >> stat.virtual_bytes >> stat.resident_pages) return stat;
  return std::nullopt;
}

int64_t StartTime(const Stat& stat) {
  const std::chrono::milliseconds since_boot(stat.start_ticks * 1000 / sysconf(_SC_CLK_TCK));
  return (ReadClock(CLOCK_REALTIME) - ReadClock(CLOCK_BOOTTIME) + since_boot) /
         std::chrono::seconds(1);
}

std::optional<int64_t> CountDescriptors() {
  std::error_code error;
  int64_t count = 0;
  for (std::filesystem::directory_iterator it("/proc/self/fd", error), end; !error && it != end;
       it.increment(error)) {
    ++count;
  }
  if (error) return std::nullopt;
  return count - 1;  // One was the listing's own.
}

}  // namespace

void AddProcessMetrics(PrometheusText& text) {
  text.Counter("process_cpu_seconds_total", "User and system time.",
               ReadClock(CLOCK_PROCESS_CPUTIME_ID));
  if (const std::optional<Stat> stat = ReadStat()) {
    // Worked out once, since alerts take any change for a restart.
    static const int64_t start_time = StartTime(*stat);
    text.Gauge("process_start_time_seconds", "When the process started, since 1970.", start_time);
    text.Gauge("process_virtual_memory_bytes", "Address space in use.", stat->virtual_bytes);
    text.Gauge("process_resident_memory_bytes", "Memory in use.",
               stat->resident_pages * sysconf(_SC_PAGESIZE));
  }
  if (const std::optional<int64_t> open = CountDescriptors()) {
    text.Gauge("process_open_fds", "Open file descriptors.", *open);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    text.Gauge("process_max_fds", "The limit on open file descriptors.",
               static_cast<int64_t>(limit.rlim_cur));
  }
}

}  // namespace skiff
