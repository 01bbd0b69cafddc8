#include "daemon/flag_table.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <skiff/admission_controller.h>

#include <algorithm>
#include <set>
#include <utility>

#include "daemon/urls.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using enum FlagValue::Kind;

// These tune Raft, peers, bbolt and the Go runtime, none of which is here.
constexpr char kIgnoredValues[] =
    "backend-batch-interval backend-batch-limit backend-bbolt-freelist-type "
    "bootstrap-defrag-threshold-megabytes client-cert-file client-key-file "
    "compact-hash-check-time compaction-batch-limit compaction-sleep-interval corrupt-check-time "
    "discovery-cacert discovery-cert discovery-dial-timeout discovery-fallback "
    "discovery-keepalive-time discovery-keepalive-timeout discovery-key discovery-password "
    "discovery-proxy discovery-request-timeout discovery-srv-name discovery-token discovery-user "
    "distributed-tracing-address distributed-tracing-instance-id "
    "distributed-tracing-sampling-rate distributed-tracing-service-name downgrade-check-time "
    "experimental-enable-v2v3 experimental-snapshot-catch-up-entries "
    "experimental-wait-cluster-ready-timeout feature-gates grpc-keepalive-min-time "
    "listen-peer-urls log-package-levels logger max-learners max-snapshots max-wals "
    "peer-cert-allowed-cn peer-cert-allowed-hostname peer-cert-file peer-client-cert-file "
    "peer-client-key-file peer-crl-file peer-key-file peer-trusted-ca-file proxy-dial-timeout "
    "proxy-failure-wait proxy-read-timeout proxy-refresh-interval proxy-write-timeout "
    "raft-read-timeout raft-write-timeout snapshot-catchup-entries snapshot-count v2-deprecation "
    "test.coverprofile test.outputdir wal-dir warning-apply-duration";

constexpr char kIgnoredSwitches[] =
    "discovery-insecure-skip-tls-verify discovery-insecure-transport enable-distributed-tracing "
    "enable-pprof experimental-compact-hash-check-enabled experimental-enable-lease-checkpoint "
    "experimental-enable-lease-checkpoint-persist experimental-initial-corrupt-check "
    "experimental-set-member-localaddr experimental-stop-grpc-service-on-defrag "
    "experimental-txn-mode-write-with-shared-buffer force-new-cluster "
    "initial-election-tick-advance memory-mlock next-cluster-version-compatible peer-auto-tls "
    "peer-client-cert-auth peer-skip-client-san-verification pre-vote socket-reuse-address "
    "socket-reuse-port strict-reconfig-check cluster-active-size cluster-remove-delay "
    "cluster-sync-interval config force max-result-buffer max-retry-attempts "
    "peer-election-timeout peer-heartbeat-interval retry-interval snapshot v vv";

// A flag for something that Skiff cannot do, and must not seem to do. It accepts only `harmless`,
// or no value.
FlagValue Refused(const char* why, std::string_view harmless = "") {
  return {kList, "", "", [why, harmless](std::string_view text) {
            return text.empty() || text == harmless ? absl::OkStatus()
                                                    : absl::UnimplementedError(why);
          }};
}

// NAME=URL,..., where a member with several URLs is named once for each.
FlagValue OneMember() {
  return {kList, "NAME=URL,...", "", [](std::string_view text) {
            std::vector<std::string> entries;
            SKIFF_TRY(ListValue(entries, "").set(text));
            std::set<std::string> names;
            for (const std::string& entry : entries) {
              const size_t equals = entry.find('=');
              if (equals == std::string::npos) {
                return absl::InvalidArgumentError("expected NAME=URL");
              }
              names.insert(entry.substr(0, equals));
            }
            if (names.size() <= 1) return absl::OkStatus();
            return absl::UnimplementedError(
                absl::StrCat("it names ", names.size(), " members (", absl::StrJoin(names, ", "),
                             "), and Skiff does not replicate: each would be a separate store"));
          }};
}

FlagValue Urls(std::vector<std::string>& target, absl::Status (*check)(const std::string&)) {
  FlagValue value = ListValue(target, "URL,...");
  value.set = [check, store = std::move(value.set)](std::string_view text) {
    std::vector<std::string> urls;
    SKIFF_TRY(ListValue(urls, "").set(text));
    for (const std::string& url : urls) SKIFF_TRY(check(url));
    return store(text);
  };
  return value;
}

FlagValue Version(TlsVersion& target) {
  const std::string initial = target == TlsVersion::kTls12 ? "TLS1.2" : "TLS1.3";
  return {kText, "TLS1.2|TLS1.3", initial, [&target, initial](std::string_view text) {
            std::string name = initial;
            SKIFF_TRY(ChoiceValue(name, {"TLS1.2", "TLS1.3"}).set(text));
            target = name == "TLS1.2" ? TlsVersion::kTls12 : TlsVersion::kTls13;
            return absl::OkStatus();
          }};
}

FlagValue Capacity(Budget& budget) {
  return CountValue(budget.capacity, 1, AdmissionController::kMaxCapacity);
}

FlagValue Queue(Budget& budget) {
  return CountValue(budget.max_queued, 0, AdmissionController::kMaxQueued);
}

std::vector<Flag> MemberFlags(Draft& draft) {
  static constexpr char kNoDiscovery[] = "it finds other members, and Skiff does not replicate";
  ServerOptions& server = draft.server;
  return {
      {"config-file", TextValue(draft.config_file, "PATH"),
       "Read settings from this YAML file, and ignore all other flags and variables."},
      {"name", TextValue(server.name, "NAME"), "This member's name."},
      {"data-dir", TextValue(draft.data_dir, "PATH"),
       "Where the data is kept; created if need be. By default, NAME.skiff."},
      {"initial-advertise-peer-urls", Urls(server.peer_urls, CheckUrl),
       "Makes the member's id, at the first start. Nothing listens there."},
      {"initial-cluster-token", TextValue(server.cluster_token, "TEXT"),
       "Makes the ids, at the first start."},
      {"initial-cluster", OneMember(), "May name only one member."},
      {"initial-cluster-state", ChoiceValue(draft.cluster_state, {"new", "existing"}),
       "If existing, refuse to start without data."},
      {"discovery", Refused(kNoDiscovery)},
      {"discovery-endpoints", Refused(kNoDiscovery)},
      {"discovery-srv", Refused(kNoDiscovery)},
      {"proxy", Refused("Skiff is a store, and no proxy for another", "off")},
      {"enable-v2", SwitchValue(draft.enable_v2)},
  };
}

std::vector<Flag> ServingFlags(Draft& draft) {
  ServerOptions& server = draft.server;
  return {
      {"listen-client-urls", Urls(server.listen_urls, CheckListenUrl),
       "Where to serve gRPC and HTTP. Port 0 picks a free port."},
      {"listen-client-http-urls", Urls(server.listen_http_urls, CheckListenUrl),
       "Serve HTTP on these instead."},
      {"listen-metrics-urls", Urls(server.listen_metrics_urls, CheckListenUrl),
       "Also serve /metrics and the probes on these."},
      {"advertise-client-urls", Urls(server.advertise_urls, CheckUrl),
       "The addresses that clients are told to use. By default, those listened on."},
      {"enable-grpc-gateway", SwitchValue(server.gateway), "Serve the API as JSON, under /v3/."},
      {"console", SwitchValue(server.console),
       "Serve the browser console, at /console/. Without the gateway, the default is false."},
      {"cors", ListValue(server.cors_origins, "ORIGIN,..."), "The origins that browsers may use."},
      {"host-whitelist", ListValue(server.allowed_hosts, "HOST,..."),
       "The Host headers accepted without TLS."},
      {"grpc-keepalive-interval", CappedDurationValue(server.keepalive_interval),
       "Ping a connection that has been quiet this long."},
      {"grpc-keepalive-timeout", CappedDurationValue(server.keepalive_timeout),
       "Hang up if the answer takes this long."},
      {"max-concurrent-streams", CountLimitValue(server.max_streams_per_connection),
       "The most calls at once on a connection. By default, no limit."},
  };
}

std::vector<Flag> SecurityFlags(Draft& draft) {
  TlsOptions& tls = draft.server.tls;
  return {
      {"cert-file", TextValue(tls.cert_file, "PATH"), "The server's certificate, for TLS."},
      {"key-file", TextValue(tls.key_file, "PATH"), "Its private key."},
      {"auto-tls", SwitchValue(draft.auto_tls), "Without those, make a self-signed certificate."},
      {"self-signed-cert-validity", CappedCountValue(draft.auto_tls_years, 0),
       "For how many years."},
      {"trusted-ca-file", TextValue(tls.trusted_ca_file, "PATH"),
       "Require client certificates, signed by one of these authorities."},
      {"client-cert-auth", SwitchValue(tls.client_cert_auth),
       "Take a certificate's Common Name as the user."},
      {"client-crl-file", TextValue(tls.crl_file, "PATH"), "Revoked client certificates."},
      {"cipher-suites", ListValue(tls.cipher_suites, "NAME,..."),
       "The TLS cipher suites to allow, by their IANA names."},
      {"tls-min-version", Version(tls.min_version), "The oldest version of TLS to allow."},
      {"tls-max-version", Version(tls.max_version), "The newest."},
      {"client-cert-allowed-hostname", NamesValue(tls.allowed_hostnames),
       "Let in only certificates that are valid for one of these hosts."},
      {"client-cert-allowed-cn", NamesValue(tls.allowed_common_names),
       "Let in only certificates that have one of these Common Names."},
      {"auth-token", TextValue(draft.node.auth.token, "simple|jwt,..."), "The kind of token."},
      {"auth-token-ttl", CappedCountValue(draft.token_ttl_seconds, 0),
       "How many seconds an unused simple token lasts."},
      {"bcrypt-cost", CappedCountValue(draft.node.auth.bcrypt_cost, 0),
       "The cost of hashing a password, from 4 to 31."},
  };
}

std::vector<Flag> StoreFlags(Draft& draft) {
  NodeOptions& node = draft.node;
  return {
      {"cache-size", BytesValue(node.cache_bytes), "Memory for caching stored data."},
      {"auto-compaction-mode", ChoiceValue(draft.compaction_mode, {"periodic", "revision"}),
       "Whether history is kept by age or by count."},
      {"auto-compaction-retention", TextValue(draft.compaction_retention, "AMOUNT"),
       "How much history to keep: a duration, or hours; in revision mode, revisions. 0 keeps all."},
      {"quota-backend-bytes", BytesLimitValue(node.quota_bytes),
       "Refuse puts and grants while keys and their history take this much. By default, no quota."},
      {"max-request-bytes", BytesValue(node.max_request_bytes), "The largest write."},
      {"max-txn-ops", CappedCountValue(node.max_txn_ops, 1),
       "The most operations in a transaction."},
      {"watch-progress-notify-interval", CappedDurationValue(node.watch_progress_interval),
       "How often a quiet watch that asked for it hears of progress."},
      {"experimental-watch-progress-notify-interval",
       CappedDurationValue(node.watch_progress_interval)},
      {"election-timeout", CountValue(draft.election_ms, 1, 50'000),
       "Milliseconds. As in etcd, the shortest lease lasts one and a half times this."},
      {"heartbeat-interval", CountValue(draft.heartbeat_ms, 1, 10'000),
       "Milliseconds. The unit in which that is reckoned."},
      {"unsafe-no-fsync", SwitchValue(node.unsafe_no_sync),
       "For tests: do not sync, so that a power cut can lose acknowledged writes."},
  };
}

std::vector<Flag> BackupFlags(Draft& draft) {
  using namespace std::chrono_literals;
  BackupOptions& backup = draft.node.backup;
  return {
      {"backup-to", TextValue(draft.backup_to, "DIR|s3://BUCKET/PREFIX"),
       "Keep a continuous backup there. S3 is reached as the AWS_* variables say."},
      {"backup-interval", PeriodValue(backup.interval, 10ms, 1h),
       "How far behind the backup may be."},
      {"backup-retention", PeriodValue(backup.retention, 1s, std::chrono::days(36'500)),
       "How far back a restore can go."},
      {"restore-if-empty", SwitchValue(backup.restore_if_empty),
       "If the data directory holds no store, restore the backup and take over from its node."},
  };
}

std::vector<Flag> AdmissionFlags(Draft& draft) {
  AdmissionOptions& admission = draft.node.admission;
  return {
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
  };
}

std::vector<Flag> ReportingFlags(Draft& draft) {
  LogOptions& log = draft.log;
  return {
      {"metrics", TextValue(draft.metrics, "basic|extensive"),
       "Extensive adds a latency histogram for each method."},
      {"warning-unary-request-duration", CappedDurationValue(draft.server.slow_request),
       "Log a call that takes longer."},
      {"experimental-warning-unary-request-duration",
       CappedDurationValue(draft.server.slow_request)},
      {"log-level",
       ChoiceValue(log.level,
                   {"debug", "info", "warn", "warning", "error", "dpanic", "panic", "fatal"}),
       "The least that is logged."},
      {"debug", SwitchValue(draft.debug)},
      {"log-format", ChoiceValue(log.format, {"json", "console"}),
       "By default, console on a terminal and json elsewhere."},
      {"log-outputs", ListValue(log.outputs, "stderr|stdout|systemd/journal|PATH,..."),
       "Where the log goes."},
      {"log-output", ListValue(log.outputs, "")},
      {"enable-log-rotation", SwitchValue(log.rotate), "Start a new log file when one is full."},
      {"log-rotation-config-json", TextValue(log.rotation, "JSON"),
       "A file's size in MiB, and how many old ones to keep."},
      {"version", SwitchValue(draft.show_version), "Print the version and exit."},
      {"help", SwitchValue(draft.show_help), "Print this help and exit."},
      {"h", SwitchValue(draft.show_help)},
  };
}

}  // namespace

std::vector<Flag> FlagsOf(Draft& draft) {
  std::vector<Flag> flags;
  for (const auto group : {MemberFlags, ServingFlags, SecurityFlags, StoreFlags, BackupFlags,
                           AdmissionFlags, ReportingFlags}) {
    std::ranges::move(group(draft), std::back_inserter(flags));
  }
  for (const auto& [names, kind] :
       {std::pair(+kIgnoredValues, kText), {kIgnoredSwitches, kSwitch}}) {
    for (const absl::string_view name : absl::StrSplit(names, ' ')) {
      flags.push_back({{name.data(), name.size()}, {kind, "", "", nullptr}});
    }
  }
  return flags;
}

}  // namespace skiff
