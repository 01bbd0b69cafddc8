// Keeps ranges of a table's live rows in memory, in order.
//
// The cache is a set of pages. A page covers a range of keys and holds every live row in it, so it
// also knows which keys do not exist, and how many do. Dead keys take no room, so a page steps over
// any number of them at once. A range that no page covers is simply unknown.
//
// There is one copy of each page, and it follows the newest synced commit. Readers of older
// revisions share it safely because:
//
//   1. Each row carries the revision that last changed it. A reader that finds a row too new for it
//      asks the disk for that one key.
//   2. A deleted row stays for a commit or two, marked as deleted, for the readers that are under
//      way. When it goes, the page's `complete_from` rises to its revision. A reader before that
//      revision does not use the page.
//   3. A page that is read from an older view is brought up to date from a short journal of recent
//      changes. If the journal does not go back that far, the page is not kept.
//
// Say a page holds a@2 and b@3, and revision 4 deletes a. The page becomes {a deleted@4, b@3}: a
// reader at 4 sees b, and a reader at 3 sees b and asks the disk about a. Two commits later it is
// {b@3}, complete from 4.
#pragma once

#include <absl/container/btree_map.h>

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "store/base/mutex.h"
#include "store/cache/sorted_rows.h"

namespace skiff {

// Any thread may call. As in Tables, a range is [from, to), and an empty `to` is no bound.
class RowCache {
 public:
  // The size of a new page. One that grows to twice this is split.
  static constexpr size_t kPageRows = 128;
  static constexpr int64_t kPageBytes = 16 << 10;

  enum class Coverage {
    kCached,
    kTooNew,   // There is a page, but it has forgotten keys that the reader may need.
    kMissing,  // There is no page. The reader may Fill() the gap.
  };

  // The part of a scan's range that lies in one page, or in one gap between pages.
  struct Part {
    Coverage coverage;
    std::string from;
    std::string to;
    SortedRows rows{};  // If cached. It may have rows outside the part too.
  };

  explicit RowCache(int64_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  // Looks up one key for a reader at revision `at`. If it is cached, `row` is set unless the key
  // does not exist, and points into `buffer`.
  Coverage Find(std::string_view key, Revision at, std::optional<Row>& row, std::string& buffer);

  // The first part of a range that is not empty or, going backwards, its last. With `counted`, the
  // rows that have not changed since `at` are left out, and the live ones among them counted.
  Part NextPart(std::string_view from, std::string_view to, bool backwards, Revision at,
                int64_t* counted);

  // Whether a look-up that missed should read a whole page. Once the cache is full few should,
  // since each page drives out another.
  bool ShouldReadAhead();

  // Offers the live rows of a range as the view at revision `as_of` has them. `complete_from` is
  // the newest revision at which a key in the range may have been deleted.
  void Fill(std::string from, std::string to, SortedRows rows, Revision as_of,
            Revision complete_from);

  // Applies some of the changes of the commit that ends at `revision`. Call it once the commit is
  // synced, and before any view shows it.
  void Apply(SortedRows changes, Revision revision);

  int64_t used_bytes() const;

 private:
  struct Page {
    std::string to;
    SortedRows rows;
    Revision complete_from;
    Revision newest{};  // No row has changed since.
    int64_t deleted_rows = 0;
    int64_t charged_bytes = 0;
    bool was_used = false;  // Since the eviction hand last passed.
  };
  // By the first key that each covers.
  using Pages = absl::btree_map<std::string, std::unique_ptr<Page>, std::less<>>;

  struct Changes {
    Revision revision;
    SortedRows rows;
  };

  struct Deletion {
    Revision revision;  // Of its commit.
    std::string key;
  };

  // The page that covers `key`, or the end.
  Pages::iterator PageOf(std::string_view key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Sets the part's bounds, and returns its page if it has one.
  Page* Narrow(Part& part, bool backwards) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReplayJournal(std::string_view from, Page& page, Revision as_of) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remember(Changes changes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DropOldDeletions() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These keep pages within their sizes, and the cache within its capacity. They invalidate
  // iterators.
  void MaybeSplit(Pages::iterator page) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MaybeMerge(Pages::iterator page) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Pages::iterator MaybeAbsorbNext(Pages::iterator page) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Evict() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Recharge(Pages::iterator page) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int64_t capacity_bytes_;

  mutable Mutex mutex_;
  Pages pages_ ABSL_GUARDED_BY(mutex_);
  int64_t pages_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string eviction_hand_ ABSL_GUARDED_BY(mutex_);
  uint32_t misses_ ABSL_GUARDED_BY(mutex_) = 0;

  // It has every change after `journal_start_`.
  std::deque<Changes> journal_ ABSL_GUARDED_BY(mutex_);
  int64_t journal_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Revision journal_start_ ABSL_GUARDED_BY(mutex_);

  // The deleted rows that pages still hold, and the last two commits that changed anything.
  std::deque<Deletion> deletions_ ABSL_GUARDED_BY(mutex_);
  int64_t deletions_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Revision last_commit_ ABSL_GUARDED_BY(mutex_);
  Revision previous_commit_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
