#pragma once

#include <absl/status/status.h>
#include <skiff/admission_controller.h>

#include <memory>
#include <optional>
#include <utility>

#include "raftless/admission/memory_budget.h"
#include "store/base/status_macros.h"

namespace skiff {

// Whether a write may run while the batch before its own is still being synced. One that may must
// not rely on what an earlier write's `done` changes in memory. (Puts and grants do look at alarms,
// but an alarm that has not been acknowledged need not refuse them.)
enum class Overlap { kNever, kAllowed };

// A request's work on its `Input`: a Reader or a Batch.
template <typename Input>
class Job {
 public:
  virtual ~Job() = default;

  // Does the work, and keeps the answer for Finish(). A read may be run a second time.
  virtual absl::Status Run(Input& input) = 0;
  // Hands the caller the answer, or else `status` if that is an error.
  virtual void Finish(absl::Status status) = 0;

  AdmissionController::Permit permit;
  MemoryBudget::Charge charge;
  bool refusable = false;  // The job is refused if memory runs short before it runs.
  Overlap overlap = Overlap::kNever;
};

template <typename Input>
using JobPtr = std::unique_ptr<Job<Input>>;

// `work` takes an Input& and returns a StatusOr<T>, which goes to `done`.
template <typename Input, typename Work, typename Receiver>
JobPtr<Input> MakeJob(Work work, Receiver done) {
  using T = typename std::invoke_result_t<Work&, Input&>::value_type;

  class Bound final : public Job<Input> {
   public:
    Bound(Work work, Receiver done) : work_(std::move(work)), done_(std::move(done)) {}

    absl::Status Run(Input& input) override {
      SKIFF_ASSIGN(answer_, work_(input));
      return absl::OkStatus();
    }

    void Finish(absl::Status status) override {
      // Released first, so that the caller's next request is not refused for this one's memory.
      this->charge.reset();
      done_(status.ok() ? absl::StatusOr<T>(*std::move(answer_))
                        : absl::StatusOr<T>(std::move(status)));
    }

   private:
    Work work_;
    Receiver done_;
    std::optional<T> answer_;
  };
  return std::make_unique<Bound>(std::move(work), std::move(done));
}

}  // namespace skiff
