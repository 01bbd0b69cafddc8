#include "raftless/watches.h"

#include <utility>

namespace skiff {

void Watches::Create(const Caller& caller, Stream stream, WatchRequest request, WatchId id,
                     Done<Nothing> done) {
  pipeline_.Read(
      caller, {Lane::kReads},
      [stream = std::move(stream), request = std::move(request),
       id](Reader&) mutable -> absl::StatusOr<Nothing> {
        stream->Create(std::move(request), id);
        return Nothing();
      },
      std::move(done));
}

void Watches::CatchUp(const Caller& caller, Stream stream, Done<Nothing> done) {
  // Never on the consumer's thread: a watcher may outlive the node, and closing waits only for the
  // node's own threads.
  pipeline_.Read(
      {.priority = caller.priority, .patient = true}, {Lane::kScans},
      [stream = std::move(stream)](Reader&) -> absl::StatusOr<Nothing> {
        stream->CatchUp();
        return Nothing();
      },
      std::move(done));
}

}  // namespace skiff
