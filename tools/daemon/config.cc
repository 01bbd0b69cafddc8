#include "daemon/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <system_error>
#include <utility>

#include "api/net/listeners.h"
#include "daemon/config_file.h"
#include "daemon/flag_table.h"
#include "daemon/urls.h"
#include "raftless/auth/tokens.h"
#include "s3/location.h"
#include "store/base/status_macros.h"
#include "store/rocksdb/directory_contents.h"

namespace skiff {
namespace {

// Its volume may yet be mounted, so this is no mistake in the settings, and a later start may work.
absl::Status CheckPresent(const char* flag, const std::string& path) {
  if (path.empty() || access(path.c_str(), R_OK) == 0) return absl::OkStatus();
  const std::string cause = std::generic_category().message(errno);
  return absl::FailedPreconditionError(
      absl::StrCat("cannot read --", flag, " ", path, ": ", cause));
}

// Applies the settings of the named flags.
absl::Status ApplyOnly(const Settings& settings, const std::set<std::string_view>& names) {
  for (const Setting& setting : settings.given) {
    if (names.contains(setting.flag->name)) SKIFF_TRY(Apply(setting));
  }
  return absl::OkStatus();
}

// As in etcd, neither wins: a flag and its variable together are an error.
absl::StatusOr<Settings> Combine(const Settings& command_line, Settings environment) {
  for (const Setting& variable : environment.given) {
    const auto flag = std::ranges::find(command_line.given, variable.flag, &Setting::flag);
    if (flag != command_line.given.end()) {
      return Invalid("both ", flag->origin, " and ", variable.origin, " are set; remove one");
    }
  }
  std::ranges::copy(command_line.given, std::back_inserter(environment.given));
  return environment;
}

// As in etcd, a file replaces the other sources whole.
absl::StatusOr<Settings> ReadFileInstead(std::span<const Flag> flags, const std::string& path,
                                         const Settings& command_line,
                                         const Settings& environment) {
  SKIFF_TRY(CheckPresent("config-file", path));
  SKIFF_ASSIGN(Settings settings, ReadConfigFile(flags, path));
  std::set<std::string> overridden;
  for (const Settings* source : {&command_line, &environment}) {
    for (const Setting& setting : source->given) {
      if (setting.flag->name != "config-file") overridden.insert(setting.origin);
    }
  }
  if (!overridden.empty()) {
    settings.warnings.push_back(
        {"ignoring flags and variables, because a file is given",
         {{"file", path}, {"ignored", std::vector(overridden.begin(), overridden.end())}}});
  }
  return settings;
}

// The retention is a duration or a number of revisions, depending on the mode.
absl::Status ResolveRetention(Draft& draft) {
  const std::string& text = draft.compaction_retention;
  int64_t number = 0;
  const bool is_number = absl::SimpleAtoi(text, &number);
  const auto invalid = [&](const char* expected) {
    return Invalid("invalid value \"", text, "\" for --auto-compaction-retention: expected ",
                   expected);
  };
  const bool by_revision = draft.compaction_mode == "revision";
  if (by_revision && is_number && number >= 0) {
    draft.node.keep_revisions = number;
    return absl::OkStatus();
  }
  std::chrono::milliseconds& age = draft.node.keep_history_for;
  const bool is_duration =
      CappedDurationValue(age).set(is_number ? absl::StrCat(number, "h") : text).ok() &&
      !text.starts_with('-');
  // etcd would keep as many revisions as the duration has nanoseconds, and so never compact.
  if (by_revision && (!is_duration || age.count() > 0)) {
    return invalid("a number of revisions; for a duration, set --auto-compaction-mode=periodic");
  }
  return is_duration ? absl::OkStatus() : invalid("a duration such as 30m, or a number of hours");
}

// There are no elections, but clients see the TTL that etcd derives from their timing.
absl::Status ResolveMinLeaseTtl(Draft& draft) {
  const int ticks = draft.election_ms / draft.heartbeat_ms;
  if (ticks < 5) {
    return Invalid("--election-timeout (", draft.election_ms,
                   ") must be at least five times --heartbeat-interval (", draft.heartbeat_ms, ")");
  }
  const int ticks_per_lease = 3 * ticks / 2;
  draft.node.min_lease_ttl = std::chrono::ceil<std::chrono::seconds>(
      ticks_per_lease * std::chrono::milliseconds(draft.heartbeat_ms));
  return absl::OkStatus();
}

absl::Status ResolveTls(Draft& draft) {
  const TlsOptions& tls = draft.server.tls;
  std::vector<std::string> urls = ClientUrls(draft.server);
  std::ranges::copy(draft.server.listen_metrics_urls, std::back_inserter(urls));
  const auto secure = std::ranges::find_if(urls, UsesTls);
  if (secure != urls.end() && tls.cert_file.empty() != tls.key_file.empty()) {
    return Invalid("--cert-file and --key-file must be given together");
  }
  const bool lacks_certificate = secure != urls.end() && tls.cert_file.empty();
  if (lacks_certificate && !draft.auto_tls) {
    return Invalid(*secure, " needs --cert-file and --key-file, or --auto-tls");
  }
  draft.auto_tls = lacks_certificate;
  SKIFF_TRY(CheckTlsOptions(tls, secure != urls.end()));
  if (secure == urls.end()) return absl::OkStatus();
  SKIFF_TRY(CheckPresent("cert-file", tls.cert_file));
  SKIFF_TRY(CheckPresent("key-file", tls.key_file));
  SKIFF_TRY(CheckPresent("trusted-ca-file", tls.trusted_ca_file));
  return CheckPresent("client-crl-file", tls.crl_file);
}

absl::Status ResolveBackup(Draft& draft) {
  BackupOptions& backup = draft.node.backup;
  if (draft.backup_to.empty()) {
    // Whoever set one of these believes that there is a backup.
    const BackupOptions defaults;
    if (backup.restore_if_empty) return Invalid("--restore-if-empty needs --backup-to");
    if (backup.interval != defaults.interval) return Invalid("--backup-interval needs --backup-to");
    if (backup.retention != defaults.retention) {
      return Invalid("--backup-retention needs --backup-to");
    }
  } else if (IsUrl(draft.backup_to)) {
    const absl::StatusOr<std::shared_ptr<ObjectStore>> bucket = OpenObjectStore(draft.backup_to);
    if (!bucket.ok()) {
      return {bucket.status().code(), absl::StrCat("--backup-to: ", bucket.status().message())};
    }
    draft.bucket = *bucket;
  } else {
    backup.directory = draft.backup_to;
  }
  return absl::OkStatus();
}

// Refuses to start empty where data is expected, which would look as if every key had been deleted.
absl::Status ResolveDataDirectory(Draft& draft) {
  if (draft.data_dir.empty()) {
    draft.data_dir = draft.server.name + ".skiff";
    const std::string etcds = draft.server.name + ".etcd";
    if (!HoldsStore(draft.data_dir)) {
      if (HoldsStore(etcds)) {
        draft.data_dir = etcds;  // It was imported into etcd's default directory.
      } else if (HoldsEtcd(etcds)) {
        return Invalid(etcds, " holds etcd's data, and ", draft.data_dir,
                       " would start empty. Either choose a --data-dir, or ",
                       HowToImport(etcds, draft.data_dir));
      }
    }
  }
  draft.needs_data = draft.cluster_state == "existing";
  if (draft.needs_data && !draft.node.backup.restore_if_empty && !HoldsStore(draft.data_dir) &&
      !HoldsEtcd(draft.data_dir)) {
    return absl::FailedPreconditionError(
        absl::StrCat("--initial-cluster-state is existing, but there is no store in ",
                     draft.data_dir, " and Skiff joins no cluster; make it new to start empty"));
  }
  return absl::OkStatus();
}

// For these, etcd reads zero as the default.
void ReplaceZerosWithDefaults(Draft& draft) {
  const Config defaults;
  const auto replace_zero = [](auto& value, auto fallback) {
    if (value == decltype(fallback){}) value = fallback;
  };
  replace_zero(draft.node.watch_progress_interval, defaults.node.watch_progress_interval);
  replace_zero(draft.node.auth.simple_token_ttl, defaults.node.auth.simple_token_ttl);
  replace_zero(draft.server.keepalive_interval, defaults.server.keepalive_interval);
  replace_zero(draft.server.keepalive_timeout, defaults.server.keepalive_timeout);
  replace_zero(draft.server.slow_request, defaults.server.slow_request);
  replace_zero(draft.auto_tls_years, defaults.auto_tls_years);
}

// etcd starts with these, so Skiff does too.
void ReplaceUnusableValues(Draft& draft) {
  const auto replace = [&](const char* flag, auto& value, const auto& usable) {
    value = usable;
    draft.warnings.push_back(
        {"replacing a value that cannot be used", {{"flag", flag}, {"using", value}}});
  };
  if (int& cost = draft.node.auth.bcrypt_cost; cost < 4 || cost > 31) {
    replace("bcrypt-cost", cost, AuthOptions().bcrypt_cost);
  }
  if (constexpr int64_t kMost = 1 << 30; draft.node.max_request_bytes > kMost) {
    replace("max-request-bytes", draft.node.max_request_bytes, kMost);
  }
  // A certificate's year has four digits.
  if (constexpr int kMost = 1000; draft.auto_tls_years > kMost) {
    replace("self-signed-cert-validity", draft.auto_tls_years, kMost);
  }
  absl::AsciiStrToLower(&draft.metrics);
  if (draft.metrics != "basic" && draft.metrics != "extensive") {
    replace("metrics", draft.metrics, "basic");
  }
}

absl::Status Resolve(Draft& draft) {
  ReplaceUnusableValues(draft);
  draft.server.latency_histograms = draft.metrics == "extensive";
  draft.node.auth.simple_token_ttl = std::chrono::seconds(draft.token_ttl_seconds);
  ReplaceZerosWithDefaults(draft);
  if (draft.debug) draft.log.level = "debug";
  if (draft.enable_v2) draft.warnings.push_back({"--enable-v2 is set, but only v3 is served"});
  SKIFF_TRY(ResolveRetention(draft));
  SKIFF_TRY(ResolveMinLeaseTtl(draft));
  SKIFF_TRY(ResolveTls(draft));
  SKIFF_TRY(ResolveBackup(draft));
  SKIFF_TRY(Tokens::Create(draft.node.auth, Clock::System()));
  return ResolveDataDirectory(draft);
}

}  // namespace

absl::StatusOr<Config> ReadConfig(std::span<const std::string_view> arguments,
                                  std::span<const std::string_view> environment) {
  Draft draft;
  const std::vector<Flag> flags = FlagsOf(draft);
  SKIFF_ASSIGN(const Settings command_line, ReadCommandLine(flags, arguments));
  SKIFF_TRY(ApplyOnly(command_line, {"help", "h", "version", "config-file"}));
  if (draft.show_help || draft.show_version) return Config(draft);

  const Settings variables = ReadEnvironment(flags, environment);
  if (draft.config_file.empty()) SKIFF_TRY(ApplyOnly(variables, {"config-file"}));
  SKIFF_ASSIGN(Settings settings,
               draft.config_file.empty()
                   ? Combine(command_line, variables)
                   : ReadFileInstead(flags, draft.config_file, command_line, variables));

  std::set<std::string> ignored;
  for (const Setting& setting : settings.given) {
    SKIFF_TRY(Apply(setting));
    if (setting.flag->ignored()) ignored.emplace(setting.flag->name);
  }
  draft.ignored_flags.assign(ignored.begin(), ignored.end());
  draft.warnings = std::move(settings.warnings);
  // The console serves keys as JSON too, which whoever turns off the gateway does not expect.
  if (std::ranges::count(settings.given, FindFlag(flags, "console"), &Setting::flag) == 0) {
    draft.server.console &= draft.server.gateway;
  }
  SKIFF_TRY(Resolve(draft));
  return Config(draft);
}

std::string Usage() {
  Draft defaults;
  return "Usage: skiffd [flags]\n\n"
         "Serves etcd's protocol from one machine, until SIGTERM or SIGINT.\n\n" +
         DescribeFlags(FlagsOf(defaults)) +
         "\nA SIZE is a number of bytes, KiB, MiB or GiB, such as 64MiB.\n"
         "A flag may be given as a variable instead: ETCD_DATA_DIR for --data-dir.\n"
         "etcd's flags for Raft, peers and bbolt are accepted and ignored.\n";
}

}  // namespace skiff
