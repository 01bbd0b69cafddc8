#include "daemon/log.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/http/proto_json.h"
#include "daemon/library_logs.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

struct Level {
  std::string_view name;
  int syslog_priority;
};
// In the order of LogLevel, and then one more.
constexpr std::array<Level, 5> kLevels{
    {{"debug", 7}, {"info", 6}, {"warn", 4}, {"error", 3}, {"fatal", 2}}};
constexpr size_t kFatal = kLevels.size() - 1;

struct Logger {
  spdlog::logger lines{"skiffd"};
  size_t least = 0;
  bool json = true;
  bool to_stderr = false;
  bool to_journal = false;
};

// Never destroyed, since a library's thread may log while the process exits.
Logger* logger = nullptr;

// Messages quote paths and names, which must not be able to start a line or drive a terminal.
std::string EscapeControls(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string FormatLine(const Level& level, std::string_view message) {
  const std::string now =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
  if (!logger->json) return fmt::format("{}\t{}\t{}", now, level.name, EscapeControls(message));
  const std::string quoted = JsonString(message, /*ascii_only=*/true);
  return fmt::format(R"({{"level":"{}","ts":"{}","msg":{}}})", level.name, now, quoted);
}

void Write(size_t level, std::string_view message) {
  if (level < logger->least) return;
  const std::string line = FormatLine(kLevels[level], message);
  logger->lines.info(line);
  // The journal reads a service's standard error, and takes the priority from this prefix.
  if (logger->to_journal) {
    std::fprintf(stderr, "<%d>%s\n", kLevels[level].syslog_priority, line.c_str());
  }
}

absl::StatusOr<spdlog::sink_ptr> OpenFile(const std::string& path, const LogOptions& options) try {
  if (!options.rotate) return std::make_shared<spdlog::sinks::basic_file_sink_mt>(path);
  // Zero means the default size, and as many files as is practical.
  const nlohmann::json rotation = nlohmann::json::parse(options.rotation);
  const int mebibytes = rotation.value("maxsize", 0);
  const int backups = rotation.value("maxbackups", 0);
  return std::make_shared<spdlog::sinks::rotating_file_sink_mt>(
      path, static_cast<size_t>(mebibytes > 0 ? mebibytes : 100) << 20,
      backups > 0 ? std::min(backups, 1000) : 1000);
} catch (const nlohmann::json::exception& error) {
  return absl::InvalidArgumentError(fmt::format("--log-rotation-config-json: {}", error.what()));
} catch (const spdlog::spdlog_ex& error) {
  return absl::InvalidArgumentError(fmt::format("--log-outputs: {}", error.what()));
}

}  // namespace

absl::Status OpenLog(const LogOptions& options) {
  auto opened = std::make_unique<Logger>();
  std::vector<spdlog::sink_ptr>& sinks = opened->lines.sinks();
  for (const std::string& output : options.outputs) {
    if (output == "default" || output == "stderr") {
      opened->to_stderr = true;
    } else if (output == "systemd/journal") {
      opened->to_journal = true;
    } else if (output == "stdout") {
      sinks.push_back(std::make_shared<spdlog::sinks::stdout_sink_mt>());
    } else {
      SKIFF_ASSIGN(sinks.emplace_back(), OpenFile(output, options));
    }
  }
  const bool on_terminal = opened->to_stderr && sinks.empty() && isatty(STDERR_FILENO) == 1;
  opened->json = options.format.empty() ? !on_terminal : options.format == "json";
  if (opened->to_stderr && !opened->to_journal) {
    sinks.push_back(std::make_shared<spdlog::sinks::stderr_sink_mt>());
  }
  opened->lines.set_pattern("%v");
  opened->lines.flush_on(spdlog::level::info);
  // The kinds of panic, which Skiff does not have, count as fatal.
  while (opened->least < kFatal && !options.level.starts_with(kLevels[opened->least].name)) {
    ++opened->least;
  }

  logger = opened.release();
  AdoptLibraryLogs();
  return absl::OkStatus();
}

void Log(LogLevel level, std::string_view message) { Write(static_cast<size_t>(level), message); }

void LogFatal(std::string_view message) {
  if (logger != nullptr) Write(kFatal, message);
  if (logger == nullptr || !(logger->to_stderr || logger->to_journal)) {
    std::fprintf(stderr, "skiffd: %s\n", EscapeControls(message).c_str());
  }
}

}  // namespace skiff
