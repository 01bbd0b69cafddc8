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

bool InReverseKeyOrder(const RangeRequest& request) {
  return request.sort_target == SortTarget::kKey && request.sort_order == SortOrder::kDescend;
}

// The scan goes in whichever direction makes this true, so such a reply needs no sorting.
bool InScanOrder(const RangeRequest& request) { return request.sort_target == SortTarget::kKey; }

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

// Picks a reply's keys from those offered in the order of the scan.
class Selection {
 public:
  Selection(Reader& reader, const RangeRequest& request, int64_t page_bytes)
      : reader_(reader),
        request_(request),
        room_bytes_(page_bytes),
        limit_(request.limit > 0 ? request.limit : kNoLimit),
        // Given a target but no order or bounds, etcd sorts only the first limit + 1 keys.
        takes_first_(InScanOrder(request) ||
                     (request.sort_order == SortOrder::kNone && !HasRevisionBounds(request))) {}

  // Whether no further key could change the reply.
  bool full() const { return takes_first_ && matches_ > limit_; }

  absl::Status Offer(std::string_view key, const Version& version) {
    if (!Within(version.position.revision, request_.min_mod_revision, request_.max_mod_revision) ||
        !Within(version.created, request_.min_create_revision, request_.max_create_revision)) {
      return absl::OkStatus();
    }
    ++matches_;
    if (InScanOrder(request_) && matches_ > limit_) return absl::OkStatus();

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
    std::vector<Reader::WantedValue> wanted;
    for (Pick& pick : picks_) {
      KeyValue& kv = response.kvs.emplace_back(std::move(pick.kv));
      if (request_.keys_only) {
        kv.value = std::string();
        // etcd's index does not hold leases; it has them only if it had to read the values.
        if (request_.sort_target != SortTarget::kValue) kv.lease = LeaseId();
      } else if (pick.unloaded) {
        wanted.push_back({pick.unloaded->position, pick.unloaded->value_bytes, &kv.value});
      }
    }
    return reader_.LoadValues(wanted);
  }

 private:
  struct Pick {
    KeyValue kv;
    std::optional<Version> unloaded{};  // Where the value is, if it has not been read.
  };

  void SortAndCut() {
    if (InScanOrder(request_)) return;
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

// Counts the keys of `rest`, which ends where a request's range does, or at a known tail of it.
absl::StatusOr<int64_t> CountUpToTail(Reader& reader, KeyRange rest, Revision at,
                                      const std::optional<CountCache::Tail>& tail) {
  if (tail) rest.end = tail->key;
  SKIFF_ASSIGN(const int64_t count, reader.CountKeys(rest, at));
  return count + (tail ? tail->count : 0);
}

// Where a scan stopped, having visited `visited` keys up to and including `last_key`.
struct ScanEnd {
  int64_t visited = 0;
  std::optional<std::string> last_key{};  // None if the scan reached the end of the range.
};

absl::StatusOr<int64_t> CountRange(Reader& reader, const RangeRequest& request, Revision at,
                                   const ScanEnd& scan) {
  if (!request.count_only && (!scan.last_key || request.keys.is_single())) return scan.visited;
  const CountCache* const cache = request.keys.is_single() ? nullptr : reader.counts();
  const auto tail = cache != nullptr ? cache->Find(request.keys, at) : std::nullopt;
  if (request.count_only || InReverseKeyOrder(request) || (tail && tail->key <= *scan.last_key)) {
    return CountUpToTail(reader, request.keys, at, tail);
  }
  KeyRange rest = request.keys;
  rest.key = *scan.last_key + '\0';
  SKIFF_ASSIGN(const int64_t count, CountUpToTail(reader, std::move(rest), at, tail));
  return scan.visited + count;
}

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

  Selection selection(reader, request, page_bytes);
  ScanEnd scan;
  const auto offer = [&](std::string_view key,
                         const Version& version) -> absl::StatusOr<ScanControl> {
    ++scan.visited;
    SKIFF_TRY(selection.Offer(key, version));
    if (!selection.full()) return ScanControl::kContinue;
    scan.last_key = key;
    return ScanControl::kStop;
  };
  RangeResponse response{.revision = reader.revision()};
  if (!request.count_only) {
    using enum Reader::Direction;
    SKIFF_TRY(reader.ForEachKey(request.keys, at, offer,
                                InReverseKeyOrder(request) ? kBackwards : kForwards));
  }
  if (request.count || request.count_only) {
    SKIFF_ASSIGN(response.count, CountRange(reader, request, at, scan));
  }
  SKIFF_TRY(selection.Finish(response));

  CountCache* const cache = reader.counts();
  if (cache != nullptr && request.count && response.more && IsPlainPage(request)) {
    cache->Remember(request.keys, at,
                    {response.kvs.back().key + '\0', response.count - std::ssize(response.kvs)});
  }
  return response;
}

}  // namespace skiff
