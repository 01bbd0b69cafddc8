#include "raftless/requests/watch_requests.h"

#include <utility>

namespace skiff {

void Watches::Create(const Caller& caller, Stream stream, WatchRequest request, WatchId id,
                     Done<Nothing> done) {
  Gate& gate = pipeline_.gate();
  if (request.keys.key.empty()) request.keys.key.push_back('\0');
  // A refusal takes its turn in the stream, and leaves the other watches alone.
  const absl::Status verdict =
      gate.If(caller,
              [&](const Access& access) { return access.CheckKeys(Use::kRead, request.keys); })
          .verdict();
  pipeline_.Read(
      gate.ForAnyone(caller), {Lane::kReads},
      [stream = std::move(stream), request = std::move(request), id,
       verdict](Reader&) mutable -> absl::StatusOr<Nothing> {
        if (verdict.ok() || request.start_revision < Revision()) {
          stream->Create(std::move(request), id);  // It refuses a negative start.
        } else {
          stream->Refuse(verdict);
        }
        return Nothing();
      },
      std::move(done));
}

void Watches::CatchUp(const Caller& caller, Stream stream, Done<Nothing> done) {
  // Never on the consumer's thread: a watcher may outlive the node, and closing waits only for the
  // node's own threads.
  pipeline_.Read(
      pipeline_.gate().ForAnyone({.priority = caller.priority, .patient = true}), {Lane::kScans},
      [stream = std::move(stream)](Reader&) -> absl::StatusOr<Nothing> {
        stream->CatchUp();
        return Nothing();
      },
      std::move(done));
}

}  // namespace skiff
