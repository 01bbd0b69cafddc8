#include "raftless/requests/watch_requests.h"

#include <utility>

namespace skiff {

void WatchRequests::Create(const Caller& caller, Stream stream, WatchRequest request, WatchId id,
                           Done<Empty> done) {
  Authorizer& authorizer = dispatcher_.authorizer();
  if (request.keys.key.empty()) request.keys.key.push_back('\0');
  // A refusal is queued in order with the stream's other answers, and ends no other watch.
  const absl::Status status =
      authorizer
          .If(caller,
              [&](const Access& access) { return access.CheckKeys(Use::kRead, request.keys); })
          .status();
  dispatcher_.Read(
      authorizer.ForAnyone(caller), {RequestClass::kReads},
      [stream = std::move(stream), request = std::move(request), id,
       status](Reader&) mutable -> absl::StatusOr<Empty> {
        if (status.ok() || request.start_revision < Revision()) {
          stream->Create(std::move(request), id);  // It refuses a negative start.
        } else {
          stream->Refuse(status);
        }
        return Empty();
      },
      std::move(done));
}

void WatchRequests::CatchUp(const Caller& caller, Stream stream, Done<Empty> done) {
  // This never runs on the consumer's thread: a watcher may outlive the node, and closing waits
  // only for the node's own threads.
  dispatcher_.Read(
      dispatcher_.authorizer().ForAnyone({.priority = caller.priority, .retry_on_overload = true}),
      {RequestClass::kScans},
      [stream = std::move(stream)](Reader&) -> absl::StatusOr<Empty> {
        stream->CatchUp();
        return Empty();
      },
      std::move(done));
}

}  // namespace skiff
