#pragma once

#include <skiff/requests.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "api/rpc/stream.h"
#include "raftless/engine.h"

namespace skiff {

// Reads a range and then follows its changes, holding no thread meanwhile. If it falls behind a
// compaction it reads the range again. It is used only on its executor.
class ListWatch {
 public:
  struct Update {
    Revision revision{};
    std::optional<std::vector<KeyValue>> kvs{};  // What the read found, or else
    std::vector<SharedEvent> events{};           // whole revisions since the last update.
  };

  // It takes steps only while `owner`, of which it is a part, is alive. All but the first are
  // patient.
  ListWatch(Engine& engine, const Caller& caller, std::shared_ptr<Executor> executor,
            std::weak_ptr<void> owner, RangeRequest read)
      : engine_(engine),
        caller_(caller),
        executor_(std::move(executor)),
        owner_(std::move(owner)),
        read_(std::move(read)) {}

  // Calls `done` later, on the executor. One call at a time. An error is final.
  void Next(Done<Update> done);

  // Makes the next update a fresh read. Not while a Next() is under way.
  void Rewind() { watch_.reset(); }

 private:
  template <typename Step>
  auto Resume(Step step) {
    return ResumeOn(executor_, owner_, std::move(step));
  }

  void Advance();
  void Read();
  void Watch(RangeResponse found);
  void CatchUp();
  void Deliver(absl::StatusOr<Update> update);

  Engine& engine_;
  Caller caller_;
  const std::shared_ptr<Executor> executor_;
  const std::weak_ptr<void> owner_;
  const RangeRequest read_;
  WatchRequests::Stream watch_;
  Done<Update> done_;
  bool busy_ = false;  // The engine has a request of ours.
};

}  // namespace skiff
