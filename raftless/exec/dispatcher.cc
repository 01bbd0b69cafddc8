#include "raftless/exec/dispatcher.h"

#include <skiff/error.h>

#include <algorithm>

#include "raftless/util/log.h"

namespace skiff {
namespace {

// A small read runs on the caller's thread, which may be serving thousands of others. This keeps it
// to a few hundred microseconds, yet lets any one key through.
constexpr ReadLimit kSmallRead{.keys = 128, .bytes = 2 << 20};

constexpr int kMaxScanThreads = 64;

}  // namespace

Dispatcher::Dispatcher(Store& store, Authorizer& authorizer, Admission& admission,
                       const NodeOptions& options)
    : store_(store),
      authorizer_(authorizer),
      admission_(admission),
      options_(options),
      committer_(store, admission.memory(), options),
      scanners_("skiff-scan", std::min(options.admission.scans.capacity, kMaxScanThreads)),
      readers_("skiff-read", 2) {}

void Dispatcher::AdmitRead(const Caller& caller, Cost cost, JobPtr<Reader> job) {
  std::optional<Admission::Permit> permit;
  if (cost.request_class != RequestClass::kScans || caller.blocking) {
    permit = admission_.TryAdmit(cost.request_class);
  }
  if (permit) {
    job->permit = *std::move(permit);
    return RunRead(caller, cost, std::move(job));
  }

  job->charge = admission_.memory().Add(cost.bytes);
  admission_.Admit(cost.request_class, caller,
                   [this, caller, cost,
                    job = std::move(job)](absl::StatusOr<Admission::Permit> granted) mutable {
                     if (!granted.ok()) return job->Finish(granted.status());
                     job->permit = *std::move(granted);
                     ThreadPool& pool =
                         cost.request_class == RequestClass::kScans ? scanners_ : readers_;
                     pool.Post([this, caller, cost, job = std::move(job)]() mutable {
                       RunRead(caller, cost, std::move(job));
                     });
                   });
}

void Dispatcher::RunRead(const Caller& caller, Cost cost, JobPtr<Reader> job) {
  if (closed_) return job->Finish(MakeError(Error::kStopped));
  const bool is_scan = cost.request_class == RequestClass::kScans;
  absl::Status status;
  {
    const std::shared_ptr<const ReadView> view = store_.view();
    Reader reader = view->reader(is_scan ? ReadLimit() : kSmallRead);
    status = job->Run(reader);
  }
  if (absl::IsDataLoss(status) && !damage_logged_.exchange(true)) {
    Log(options_, LogLevel::kError, std::string(status.message()));
  }
  if (!is_scan) {
    job->permit.Release();
    if (ExceededLimit(status)) {
      return AdmitRead(caller, {RequestClass::kScans, cost.bytes}, std::move(job));
    }
  }
  // A scan keeps its permit during Finish(), so that its reply is charged before the next scan
  // starts.
  job->Finish(std::move(status));
}

void Dispatcher::AdmitWrite(const Caller& caller, Cost cost, JobPtr<Batch> job) {
  const auto urgency = cost.request_class == RequestClass::kLiveness ? Committer::Urgency::kUrgent
                                                                     : Committer::Urgency::kNormal;
  std::optional<Admission::Permit> permit = admission_.TryAdmit(cost.request_class);
  job->charge = admission_.memory().Add(cost.bytes);
  job->refusable = cost.request_class != RequestClass::kLiveness && !caller.retry_on_overload;
  if (permit) {
    job->permit = *std::move(permit);
    return committer_.Submit(std::move(job), urgency);
  }
  admission_.Admit(
      cost.request_class, caller,
      [this, urgency, job = std::move(job)](absl::StatusOr<Admission::Permit> granted) mutable {
        if (!granted.ok()) return job->Finish(granted.status());
        job->permit = *std::move(granted);
        committer_.Submit(std::move(job), urgency);
      });
}

void Dispatcher::Close() {
  closed_ = true;
  admission_.Close();
  readers_.Stop();
  scanners_.Stop();
  committer_.Stop();
}

}  // namespace skiff
