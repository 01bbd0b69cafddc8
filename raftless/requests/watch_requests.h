#pragma once

#include <absl/functional/any_invocable.h>
#include <skiff/requests.h>

#include <memory>

#include "raftless/admission/caller.h"
#include "raftless/exec/dispatcher.h"
#include "raftless/util/done.h"
#include "store/watch/watch_stream.h"

namespace skiff {

// The steps of a watch stream that go through admission control. Any thread may call.
class WatchRequests {
 public:
  using Stream = std::shared_ptr<WatchStream>;

  WatchRequests(Dispatcher& dispatcher, std::shared_ptr<WatchFeed> feed)
      : dispatcher_(dispatcher), feed_(std::move(feed)) {}

  Stream Open(absl::AnyInvocable<void()> wake) const {
    return std::make_shared<WatchStream>(feed_, std::move(wake));
  }

  // Unless `done` gets an error, the answer is in the stream. Permissions are checked only here.
  void Create(const Caller& caller, Stream stream, WatchRequest request, WatchId id,
              Done<Empty> done);

  // Reads a piece of history for a stream's unsynced watches. It fails only with kStopped.
  void CatchUp(const Caller& caller, Stream stream, Done<Empty> done);

  WatchFeed::Stats stats() const { return feed_->stats(); }

 private:
  Dispatcher& dispatcher_;
  const std::shared_ptr<WatchFeed> feed_;
};

}  // namespace skiff
