#include "raftless/exec/dispatcher.h"
#include "raftless/util/log.h"

#include <skiff/error.h>

#include <algorithm>

namespace skiff {
namespace {

// A small read runs on the caller's thread, which may be serving thousands of others. This keeps it
// to a few hundred microseconds, yet lets any one key through.
constexpr Allowance kSmallRead{.keys = 128, .bytes = 2 << 20};

constexpr int kMaxScanThreads = 64;

}  // namespace

Pipeline::Pipeline(Store& store, Gate& gate, Meter& meter, const NodeOptions& options)
    : store_(store),
      gate_(gate),
      meter_(meter),
      options_(options),
      committer_(store, meter.memory(), options),
      scanners_("skiff-scan", std::min(options.admission.scans.capacity, kMaxScanThreads)),
      readers_("skiff-read", 2) {}

void Pipeline::AdmitRead(const Caller& caller, Demand demand, JobPtr<Reader> job) {
  std::optional<Meter::Permit> permit;
  if (demand.lane != Lane::kScans || caller.blocking) permit = meter_.TryAdmit(demand.lane);
  if (permit) {
    job->permit = *std::move(permit);
    return RunRead(caller, demand, std::move(job));
  }

  job->charge = meter_.memory().Add(demand.bytes);
  meter_.Admit(
      demand.lane, caller,
      [this, caller, demand, job = std::move(job)](absl::StatusOr<Meter::Permit> granted) mutable {
        if (!granted.ok()) return job->Finish(granted.status());
        job->permit = *std::move(granted);
        Workers& workers = demand.lane == Lane::kScans ? scanners_ : readers_;
        workers.Post([this, caller, demand, job = std::move(job)]() mutable {
          RunRead(caller, demand, std::move(job));
        });
      });
}

void Pipeline::RunRead(const Caller& caller, Demand demand, JobPtr<Reader> job) {
  if (closed_) return job->Finish(MakeError(Error::kStopped));
  const bool is_scan = demand.lane == Lane::kScans;
  absl::Status status;
  {
    const std::shared_ptr<const View> view = store_.view();
    Reader reader = view->reader(is_scan ? Allowance() : kSmallRead);
    status = job->Run(reader);
  }
  if (absl::IsDataLoss(status) && !damage_logged_.exchange(true)) {
    Log(options_, LogLevel::kError, std::string(status.message()));
  }
  if (!is_scan) {
    job->permit.Release();
    if (Outgrew(status)) return AdmitRead(caller, {Lane::kScans, demand.bytes}, std::move(job));
  }
  // A scan keeps its permit meanwhile, so that its reply is charged before the next scan starts.
  job->Finish(std::move(status));
}

void Pipeline::AdmitWrite(const Caller& caller, Demand demand, JobPtr<Batch> job) {
  const auto urgency =
      demand.lane == Lane::kLiveness ? Committer::Urgency::kUrgent : Committer::Urgency::kNormal;
  std::optional<Meter::Permit> permit = meter_.TryAdmit(demand.lane);
  job->charge = meter_.memory().Add(demand.bytes);
  job->refusable = demand.lane != Lane::kLiveness && !caller.patient;
  if (permit) {
    job->permit = *std::move(permit);
    return committer_.Submit(std::move(job), urgency);
  }
  meter_.Admit(
      demand.lane, caller,
      [this, urgency, job = std::move(job)](absl::StatusOr<Meter::Permit> granted) mutable {
        if (!granted.ok()) return job->Finish(granted.status());
        job->permit = *std::move(granted);
        committer_.Submit(std::move(job), urgency);
      });
}

void Pipeline::Close() {
  closed_ = true;
  meter_.Close();
  readers_.Stop();
  scanners_.Stop();
  committer_.Stop();
}

}  // namespace skiff
