#include "store/mvcc/range.h"

#include <algorithm>
#include <compare>
#include <limits>
#include <utility>

#include "store/base/status_macros.h"
#include "store/mvcc/count_cache.h"

namespace skiff {
namespace {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

bool Within(Revision revision, Revision min, Revision max) {
  return (min == Revision() || revision >= min) && (max == Revision() || revision <= max);
}

bool InKeyOrder(const RangeRequest& request) {
  return request.sort_target == SortTarget::kKey && request.sort_order != SortOrder::kDescend;
}

std::strong_ordering Order(const KeyValue& a, const KeyValue& b, SortTarget target) {
  switch (target) {
    case SortTarget::kVersion:
      return a.version <=> b.version;
    case SortTarget::kCreateRevision:
      return a.create_revision <=> b.create_revision;
    case SortTarget::kModRevision:
      return a.mod_revision <=> b.mod_revision;
    case SortTarget::kValue:
      return a.value <=> b.value;
    case SortTarget::kKey:
      break;
  }
  return a.key <=> b.key;
}

// Picks a reply's keys from those offered in key order.
class Selection {
 public:
  Selection(Reader& reader, const RangeRequest& request, int64_t page_bytes)
      : reader_(reader),
        request_(request),
        room_bytes_(page_bytes),
        limit_(request.limit > 0 ? request.limit : kNoLimit),
        // Given a target but no order or bounds, etcd sorts only the first limit + 1 keys.
        takes_first_(InKeyOrder(request) ||
                     (request.sort_order == SortOrder::kNone && !HasRevisionBounds(request))) {}

  // Whether no further key could change the reply.
  bool full() const { return request_.count_only || (takes_first_ && matches_ > limit_); }

  absl::Status Offer(std::string_view key, const Version& version) {
    if (!Within(version.position.revision, request_.min_mod_revision, request_.max_mod_revision) ||
        !Within(version.created, request_.min_create_revision, request_.max_create_revision)) {
      return absl::OkStatus();
    }
    ++matches_;
    if (InKeyOrder(request_) && matches_ > limit_) return absl::OkStatus();

    Pick pick{ToKeyValue(key, version)};
    if (request_.sort_target == SortTarget::kValue || (version.value && !request_.keys_only)) {
      SKIFF_ASSIGN(pick.kv.value, reader_.ValueOf(version));
    } else {
      pick.unloaded = Version{.position = version.position, .value_bytes = version.value_bytes};
    }
    picks_.push_back(std::move(pick));
    room_bytes_ -= LogBytes(key, request_.keys_only ? 0 : version.value_bytes);
    if (room_bytes_ <= 0 && InKeyOrder(request_)) limit_ = matches_;
    if (std::ssize(picks_) / 2 > limit_) SortAndCut();
    return absl::OkStatus();
  }

  absl::Status Finish(RangeResponse& response) {
    SortAndCut();
    response.more = matches_ > limit_;
    response.kvs.reserve(picks_.size());
    for (Pick& pick : picks_) {
      if (request_.keys_only) {
        pick.kv.value = std::string();
        // etcd's index does not hold leases; it has them only if it had to read the values.
        if (request_.sort_target != SortTarget::kValue) pick.kv.lease = LeaseId();
      } else if (pick.unloaded) {
        SKIFF_ASSIGN(pick.kv.value, reader_.ValueOf(*pick.unloaded));
      }
      response.kvs.push_back(std::move(pick.kv));
    }
    return absl::OkStatus();
  }

 private:
  struct Pick {
    KeyValue kv;
    std::optional<Version> unloaded{};  // Where the value is, if it has not been read.
  };

  void SortAndCut() {
    if (InKeyOrder(request_)) return;
    const bool descend = request_.sort_order == SortOrder::kDescend;
    std::ranges::sort(picks_, [&](const Pick& a, const Pick& b) {
      const std::strong_ordering order = Order(a.kv, b.kv, request_.sort_target);
      if (std::is_eq(order)) return a.kv.key < b.kv.key;  // Ties ascend in either order.
      return descend ? std::is_gt(order) : std::is_lt(order);
    });
    if (std::ssize(picks_) > limit_) picks_.resize(limit_);
  }

  Reader& reader_;
  const RangeRequest& request_;
  int64_t room_bytes_;
  int64_t limit_;
  const bool takes_first_;
  int64_t matches_ = 0;
  std::vector<Pick> picks_;
};

// Counts a range's keys as they are offered, until it reaches a tail whose count is known.
class Counter {
 public:
  Counter(bool wanted, std::optional<CountCache::Tail> tail)
      : done_(!wanted), tail_(std::move(tail)) {}

  bool done() const { return done_; }
  int64_t count() const { return count_; }

  void Offer(std::string_view key) {
    if (done_) return;
    if (tail_ && key >= tail_->key) {
      count_ += tail_->count;
      done_ = true;
    } else {
      ++count_;
    }
  }

 private:
  bool done_;
  const std::optional<CountCache::Tail> tail_;
  int64_t count_ = 0;
};

}  // namespace

bool HasRevisionBounds(const RangeRequest& request) {
  return request.min_mod_revision != Revision() || request.max_mod_revision != Revision() ||
         request.min_create_revision != Revision() || request.max_create_revision != Revision();
}

bool IsPlainPage(const RangeRequest& request) {
  return InKeyOrder(request) && !HasRevisionBounds(request);
}

absl::StatusOr<RangeResponse> ExecuteRange(Reader& reader, const RangeRequest& request,
                                           int64_t page_bytes) {
  const Revision at = request.revision > Revision() ? request.revision : reader.revision();
  SKIFF_TRY(reader.CheckReadable(at));

  const bool wants_count = request.count || request.count_only;
  CountCache* const cache = wants_count && !request.keys.is_single() ? reader.counts() : nullptr;
  Counter counter(wants_count, cache != nullptr ? cache->Find(request.keys, at) : std::nullopt);
  Selection selection(reader, request, page_bytes);
  SKIFF_TRY(reader.ForEachKey(
      request.keys, at,
      [&](std::string_view key, const Version& version) -> absl::StatusOr<ScanControl> {
        counter.Offer(key);
        if (!selection.full()) SKIFF_TRY(selection.Offer(key, version));
        return selection.full() && counter.done() ? ScanControl::kStop : ScanControl::kContinue;
      }));

  RangeResponse response{.revision = reader.revision(), .count = counter.count()};
  SKIFF_TRY(selection.Finish(response));
  if (cache != nullptr && response.more && IsPlainPage(request)) {
    cache->Remember(request.keys, at,
                    {response.kvs.back().key + '\0', response.count - std::ssize(response.kvs)});
  }
  return response;
}

}  // namespace skiff
