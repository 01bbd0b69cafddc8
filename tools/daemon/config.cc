#include "daemon/config.h"

#include <absl/strings/numbers.h>
#include <skiff/admission_controller.h>

#include <limits>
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

constexpr std::chrono::hours kLongestDuration{24 * 365 * 100};

// As in etcd, a negative number is no quota. Here zero is too.
FlagValue QuotaValue(int64_t& target) {
  return {"SIZE", "", [&target](std::string_view text) {
            int64_t number = 0;
            if (!absl::SimpleAtoi(std::string(text), &number) || number > 0) {
              return BytesValue(target).set(text);
            }
            target = 0;
            return absl::OkStatus();
          }};
}

FlagValue SecondsValue(std::chrono::seconds& target) {
  return {"SECONDS", std::to_string(target.count()), [&target](std::string_view text) {
            int seconds = 0;
            SKIFF_TRY(CountValue(seconds, 1, std::numeric_limits<int>::max()).set(text));
            target = std::chrono::seconds(seconds);
            return absl::OkStatus();
          }};
}

FlagValue MetricsValue(bool& histograms) {
  return {"basic|extensive", "basic", [&histograms](std::string_view text) {
            if (text != "basic" && text != "extensive") {
              return absl::InvalidArgumentError("expected basic or extensive");
            }
            histograms = text == "extensive";
            return absl::OkStatus();
          }};
}

// The retention means one thing or another by the mode, which may come after it.
absl::Status ApplyRetention(Config& config) {
  const std::string& text = config.compaction_retention;
  int64_t number = 0;
  const bool is_number = absl::SimpleAtoi(text, &number);
  const auto invalid = [&](const char* expected) {
    return absl::InvalidArgumentError("invalid value \"" + text +
                                      "\" for --auto-compaction-retention: expected " + expected);
  };
  if (config.compaction_mode == "revision") {
    if (!is_number || number < 0) return invalid("a number of revisions");
    config.node.keep_revisions = number;
  } else if (config.compaction_mode != "periodic") {
    return absl::InvalidArgumentError("--auto-compaction-mode must be periodic or revision");
  } else if (!DurationValue(config.node.keep_history_for, kLongestDuration)
                  .set(is_number ? text + "h" : text)
                  .ok()) {
    return invalid("a duration such as 30m, or a number of hours");
  }
  return absl::OkStatus();
}

// Every setting, bound to its place in `config`.
std::vector<Flag> FlagsOf(Config& config) {
  AdmissionOptions& admission = config.node.admission;
  ServerOptions& server = config.server;
  return {
      {"name", TextValue(config.server.name, "NAME"), "This member's name."},
      {"data-dir", TextValue(config.data_dir, "PATH"),
       "Where the data is kept; created if need be. By default, NAME.skiff."},
      {"listen-client-urls", ListValue(config.server.listen_urls, "URL,..."),
       "Where to listen. Port 0 picks a free port."},
      {"advertise-client-urls", ListValue(config.server.advertise_urls, "URL,..."),
       "The addresses that clients are told to use. By default, those listened on."},
      {"cache-size", BytesValue(config.node.cache_bytes), "Memory for caching stored data."},
      {"auto-compaction-mode", TextValue(config.compaction_mode, "periodic|revision"),
       "Whether history is kept by age or by count."},
      {"auto-compaction-retention", TextValue(config.compaction_retention, "AMOUNT"),
       "How much history to keep: a duration, or hours; in revision mode, revisions. 0 keeps all."},
      {"quota-backend-bytes", QuotaValue(config.node.quota_bytes),
       "Refuse puts and grants while keys and their history take this much. By default, no quota."},
      {"max-request-bytes", BytesValue(config.node.max_request_bytes), "The largest write."},
      {"max-txn-ops", CountValue(config.node.max_txn_ops, 1, std::numeric_limits<int>::max()),
       "The most operations in a transaction."},
      {"watch-progress-notify-interval",
       DurationValue(config.node.watch_progress_interval, kLongestDuration),
       "How often a quiet watch that asked for it hears of progress."},
      {"unsafe-no-fsync", SwitchValue(config.node.unsafe_no_sync),
       "For tests: do not sync, so that a power cut can lose acknowledged writes."},

      {"listen-client-http-urls", ListValue(server.listen_http_urls, "URL,..."),
       "Serve HTTP on these, and only gRPC on --listen-client-urls."},
      {"listen-metrics-urls", ListValue(server.listen_metrics_urls, "URL,..."),
       "Also serve /metrics and the probes on these."},
      {"initial-advertise-peer-urls", ListValue(server.peer_urls, "URL,..."),
       "Makes the member's id, at the first start. Nothing listens there."},
      {"initial-cluster-token", TextValue(server.cluster_token, "TEXT"),
       "Makes the cluster's id, at the first start."},
      {"cert-file", TextValue(server.tls.cert_file, "PATH"), "The server's certificate."},
      {"key-file", TextValue(server.tls.key_file, "PATH"), "Its private key."},
      {"trusted-ca-file", TextValue(server.tls.trusted_ca_file, "PATH"),
       "Require client certificates, signed by one of these authorities."},
      {"client-cert-auth", SwitchValue(server.tls.client_cert_auth),
       "Take a certificate's Common Name as the user."},
      {"client-crl-file", TextValue(server.tls.crl_file, "PATH"), "Revoked client certificates."},
      {"cipher-suites", ListValue(server.tls.cipher_suites, "NAME,..."),
       "The suites allowed in TLS 1.2, by their IANA names."},
      {"auth-token", TextValue(config.node.auth.token, "simple|jwt,..."), "The kind of token."},
      {"auth-token-ttl", SecondsValue(config.node.auth.simple_token_ttl),
       "How long an unused simple token lasts."},
      {"bcrypt-cost", CountValue(config.node.auth.bcrypt_cost, 4, 31),
       "The cost of hashing a password."},
      {"enable-grpc-gateway", SwitchValue(server.gateway), "Serve the API as JSON, under /v3/."},
      {"cors", ListValue(server.cors_origins, "ORIGIN,..."), "The origins that browsers may use."},
      {"host-whitelist", ListValue(server.allowed_hosts, "HOST,..."),
       "The Host headers accepted without TLS while auth is off."},
      {"grpc-keepalive-interval", DurationValue(server.keepalive_interval, kLongestDuration),
       "Ping a connection that has been quiet this long."},
      {"grpc-keepalive-timeout", DurationValue(server.keepalive_timeout, kLongestDuration),
       "Hang up if the answer takes this long."},
      {"max-concurrent-streams",
       CountValue(server.max_streams_per_connection, 1, std::numeric_limits<int>::max()),
       "The most calls at once on a connection."},
      {"metrics", MetricsValue(server.latency_histograms),
       "Extensive adds a latency histogram for each method."},
      {"warning-unary-request-duration", DurationValue(server.slow_request, kLongestDuration),
       "Log a call that takes longer."},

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
  SKIFF_TRY(ApplyRetention(config));
  // etcd reads zero as its default.
  std::chrono::milliseconds& progress = config.node.watch_progress_interval;
  if (progress.count() == 0) progress = NodeOptions().watch_progress_interval;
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
