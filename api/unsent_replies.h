#pragma once

#include <absl/functional/any_invocable.h>

#include <chrono>
#include <list>
#include <utility>

#include "raftless/byte_budget.h"

namespace skiff {

// The large replies that a transport is waiting for its clients to read. A client may be as slow as
// it likes, until the memory is needed. It serves one thread.
class UnsentReplies {
 public:
  using Cancel = absl::AnyInvocable<void()>;

 private:
  struct Entry {
    std::chrono::steady_clock::time_point due;
    Cancel cancel;  // Null once it has been called.
  };

 public:
  // Smaller replies are a fraction of what their calls cost anyway.
  static constexpr size_t kLargeBytes = 4 << 10;
  // A client has this long, and the time that its reply takes at this speed.
  static constexpr std::chrono::seconds kPatience{5};
  static constexpr int64_t kSlowestBytesPerSecond = 2 << 20;

  // Keeps a reply on the list.
  class Handle {
   public:
    Handle(UnsentReplies& replies, int64_t bytes, Cancel cancel)
        : entries_(replies.entries_),
          entry_(entries_.insert(entries_.end(),
                                 {std::chrono::steady_clock::now() + kPatience +
                                      std::chrono::seconds(bytes / kSlowestBytesPerSecond),
                                  std::move(cancel)})) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() { entries_.erase(entry_); }

   private:
    std::list<Entry>& entries_;
    const std::list<Entry>::iterator entry_;
  };

  // If memory is short, cancels the calls whose replies are overdue. A cancellation
  // must not destroy its handle before it returns.
  void MaybeShed(const ByteBudget& memory) {
    if (!memory.is_half_used()) return;
    const auto now = std::chrono::steady_clock::now();
    for (Entry& entry : entries_) {
      if (entry.due <= now && entry.cancel) std::exchange(entry.cancel, nullptr)();
    }
  }

 private:
  std::list<Entry> entries_;
};

}  // namespace skiff
