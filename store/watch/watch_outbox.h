#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>
#include <skiff/types.h>

#include <deque>
#include <memory>
#include <optional>
#include <vector>

namespace skiff {

// Names a watch within its stream.
using WatchId = int64_t;
inline constexpr WatchId kNoWatch = -1;

// An event is shared by all its watchers. It has its prev_kv if any of them asked for that.
using SharedEvent = std::shared_ptr<const Event>;

// One message of a watch stream.
struct WatchMessage {
  enum class Kind {
    kCreated,
    kRefused,   // A creation failed, with `error`.
    kEvents,    // Whole revisions. Everything up to `revision` has now been delivered.
    kProgress,  // Everything up to `revision` has been delivered; with kNoWatch, to every watch.
    kCanceled,
    kCompacted,  // The watch has ended, since history now starts at `revision`.
  };

  Kind kind = Kind::kEvents;
  WatchId watch = kNoWatch;
  Revision revision{};
  std::vector<SharedEvent> events{};
  bool prev_kv = false;  // The watch asked for it.
  absl::Status error{};
  int64_t size_bytes = 0;
};

int64_t SizeBytes(const Event& event);

// The messages that a stream's consumer has yet to take.
class Outbox {
 public:
  // Events are merged into their watch's waiting message, up to this size, so that a consumer that
  // is slower than the writers gets fewer and larger messages. The size is well below the 4 MiB
  // that gRPC clients accept by default.
  static constexpr int64_t kMaxMergedBytes = 512 << 10;

  void Push(WatchMessage message);
  std::optional<WatchMessage> Pop();

  bool empty() const { return messages_.empty(); }
  int64_t size_bytes() const { return size_bytes_; }
  // The memory that the outbox holds, apart from the shared events.
  int64_t own_bytes() const {
    return std::ssize(messages_) * int64_t{sizeof(WatchMessage)} +
           event_count_ * int64_t{sizeof(SharedEvent)};
  }

 private:
  std::deque<WatchMessage> messages_;
  // For each watch, the waiting message that may take more of its events.
  absl::flat_hash_map<WatchId, WatchMessage*> open_;
  int64_t size_bytes_ = 0;
  int64_t event_count_ = 0;
};

}  // namespace skiff
