#include "api/http/health_endpoints.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "api/http/http_util.h"
#include "api/http/proto_json.h"
#include "api/rpc/server_context.h"
#include "api/wire/errors.h"

namespace skiff {
namespace {

// All that the probes go by.
struct Findings {
  absl::Status read;
  bool disk_failed;
  std::vector<Alarm> alarms;
};

// Each gives what is wrong, or nothing.
std::string ReadFault(const Findings& findings) { return std::string(findings.read.message()); }
// etcd exits when its disk fails. We go on serving reads, so this is the only sign that a probe
// gets.
std::string WriteOrReadFault(const Findings& findings) {
  return findings.disk_failed ? "cannot write to disk" : ReadFault(findings);
}
std::string NoFault(const Findings&) { return ""; }
std::string CorruptionFault(const Findings& findings) {
  const bool corrupt = std::ranges::count(findings.alarms, Alarm::Type::kCorrupt, &Alarm::type) > 0;
  return corrupt ? "alarm activated: CORRUPT" : "";
}

struct Check {
  const char* probe;
  const char* name;
  std::string (*fault)(const Findings&);

  // A check runs under its probe's path, and alone under its own.
  bool RunsAt(std::string_view path) const {
    return path == probe || path == absl::StrCat(probe, "/", name);
  }
};

// With one member, every read is linearizable and nobody is a learner.
constexpr Check kChecks[] = {
    {"/livez", "serializable_read", ReadFault},  {"/readyz", "data_corruption", CorruptionFault},
    {"/readyz", "serializable_read", ReadFault}, {"/readyz", "linearizable_read", WriteOrReadFault},
    {"/readyz", "non_learner", NoFault},
};

void AnswerChecks(HttpExchange& exchange, const Findings& findings) {
  const HttpRequest& request = exchange.request();
  const std::vector<std::string> excluded = QueryValues(request, "exclude");
  std::string report;
  bool passed = true;
  for (const Check& check : kChecks) {
    if (!check.RunsAt(request.path)) continue;
    if (request.path == check.probe && std::ranges::count(excluded, check.name) > 0) continue;
    if (const std::string fault = check.fault(findings); fault.empty()) {
      absl::StrAppend(&report, "[+]", check.name, " ok\n");
    } else {
      absl::StrAppend(&report, "[-]", check.name, " failed: ", fault, "\n");
      passed = false;
    }
  }
  if (!passed) return RespondWithText(exchange, 503, report + "\n");
  RespondWithText(exchange, 200,
                  QueryValues(request, "verbose").empty() ? "ok\n" : report + "ok\n");
}

std::string HealthFault(const HttpRequest& request, const Findings& findings) {
  const std::vector<std::string> excluded = QueryValues(request, "exclude");
  for (const Alarm& alarm : findings.alarms) {
    const std::string name = alarm.type == Alarm::Type::kNoSpace ? "NOSPACE" : "CORRUPT";
    if (std::ranges::count(excluded, name) == 0) return "ALARM " + name;
  }
  if (findings.disk_failed) return "DISK ERROR";
  return findings.read.ok() ? "" : "RANGE ERROR:" + ReadFault(findings);
}

void AnswerHealth(HttpExchange& exchange, const Findings& findings) {
  const std::string fault = HealthFault(exchange.request(), findings);
  if (fault.empty()) return RespondWithText(exchange, 200, R"({"health":"true","reason":""})");
  RespondWithText(exchange, 503, R"({"health":"false","reason":)" + JsonString(fault) + "}\n");
}

}  // namespace

bool IsProbe(std::string_view path) {
  return path == "/health" ||
         std::ranges::any_of(kChecks, [path](const Check& check) { return check.RunsAt(path); });
}

std::shared_ptr<HttpHandler> ServeProbe(ServerContext& context, HttpExchange& exchange) {
  if (!RequireGet(exchange)) return nullptr;
  const auto answer = [&context, &exchange](const absl::StatusOr<Revision>& read) {
    const Findings findings{ToWire(read.status()), !context.engine->store().failure().ok(),
                            context.engine->alarms().Active(context.membership.member_id)};
    (exchange.request().path == "/health" ? AnswerHealth : AnswerChecks)(exchange, findings);
  };
  auto handler = std::make_shared<HttpHandler>();
  // Not patient: a node that cannot take even this should say so.
  context.engine->maintenance().Probe({.trusted = true},
                                      ResumeOn(exchange.executor(), handler, answer));
  return handler;
}

}  // namespace skiff
