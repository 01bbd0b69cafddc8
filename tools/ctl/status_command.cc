#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <iostream>

#include "api/client/endpoint_pool.h"
#include "commands.h"
#include "json.h"
#include "output.h"
#include "skiff/proto/maintenance.pb.h"
#include "skiff/proto/skiff_node.pb.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {
namespace {

using absl::StrCat;

struct Report {
  std::string endpoint;
  etcdserverpb::StatusResponse status{};
  std::optional<v1::StatsResponse> stats{};  // etcd has none.

  std::vector<std::string> alarms() const {
    return {status.errors().begin(), status.errors().end()};
  }
};

absl::StatusOr<Report> Ask(const std::string& endpoint, const ClientOptions& options) {
  constexpr auto kSafe = EndpointPool::Idempotency::kSafe;
  SKIFF_ASSIGN(const auto server, EndpointPool::Open({endpoint}, options));
  Report report{endpoint};
  SKIFF_TRY(server->Call("/etcdserverpb.Maintenance/Status", etcdserverpb::StatusRequest(),
                         report.status, kSafe));
  const absl::Status status =
      server->Call("/skiff.v1.Node/Stats", v1::StatsRequest(), report.stats.emplace(), kSafe);
  if (absl::IsUnimplemented(status)) report.stats.reset();
  if (report.stats) SKIFF_TRY(status);
  return report;
}

void PrintAsJson(const Report& report) {
  Json json;
  json.Text("endpoint", report.endpoint)
      .Text("etcd_version", report.status.version())
      .Number("revision", report.status.header().revision())
      .Number("size_bytes", report.status.dbsize())
      .Number("in_use_bytes", report.status.dbsizeinuse())
      .Texts("alarms", report.alarms());
  if (!report.stats) return json.Print();

  std::vector<Json> budgets;
  for (const v1::AdmissionBudget& budget : report.stats->budgets()) {
    budgets.emplace_back()
        .Text("name", budget.name())
        .Number("capacity", budget.capacity())
        .Number("active", budget.active())
        .Number("queued", budget.queued())
        .Number("admitted", budget.admitted())
        .Number("rejected", budget.rejected());
  }
  json.Text("version", report.stats->version())
      .Number("compact_revision", report.stats->compact_revision())
      .Number("keys", report.stats->keys())
      .Number("leases", report.stats->leases())
      .Number("watches", report.stats->watches())
      .Number("disk_free_bytes", report.stats->disk_free_bytes())
      .Objects("admission", budgets)
      .Print();
}

void PrintAsTables(const Report& report) {
  const auto& [endpoint, status, stats] = report;
  std::vector<std::vector<std::string>> facts = {
      {"Endpoint", endpoint},
      {"Server", stats ? StrCat("Skiff ", stats->version(), ", as etcd ", status.version())
                       : "etcd " + status.version()},
      {"Revision", StrCat(status.header().revision())},
      {"Size", HumanBytes(status.dbsize())},
      {"In use", HumanBytes(status.dbsizeinuse())},
      {"Alarms", status.errors().empty() ? "none" : absl::StrJoin(report.alarms(), ", ")}};
  if (!stats) return PrintTable(facts);
  facts.insert(facts.end(), {{"Disk free", HumanBytes(stats->disk_free_bytes())},
                             {"Compacted to", StrCat(stats->compact_revision())},
                             {"Keys", StrCat(stats->keys())},
                             {"Leases", StrCat(stats->leases())},
                             {"Watches", StrCat(stats->watches())}});
  PrintTable(facts);

  std::vector<std::vector<std::string>> budgets = {
      {"BUDGET", "CAPACITY", "ACTIVE", "QUEUED", "ADMITTED", "REJECTED"}};
  for (const v1::AdmissionBudget& budget : stats->budgets()) {
    budgets.push_back({budget.name(), StrCat(budget.capacity()), StrCat(budget.active()),
                       StrCat(budget.queued()), StrCat(budget.admitted()),
                       StrCat(budget.rejected())});
  }
  std::cout << "\n";
  PrintTable(budgets);
}

// Reports on those that answer, and fails if any does not.
absl::Status Status(const Globals& globals) {
  absl::Status failure;
  for (const char* gap = ""; const std::string& endpoint : globals.endpoints) {
    const absl::StatusOr<Report> report = Ask(endpoint, globals.client);
    if (!report.ok()) {
      failure.Update(report.status());
    } else if (globals.wants_json()) {
      PrintAsJson(*report);
    } else {
      std::cout << std::exchange(gap, "\n");
      PrintAsTables(*report);
    }
  }
  return failure;
}

}  // namespace

void AddStatusCommand(Command root, const Globals& globals) {
  root.AddCommand("status", "Show each server's sizes and admission counters")
      .Examples("  skiffctl status -w json")
      .Does([&globals] { return Status(globals); });
}

}  // namespace skiff::ctl
