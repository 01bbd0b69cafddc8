#include "store/tables/overlay.h"

#include <functional>
#include <iterator>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

// Visits the writes from `next` to `end` in among the rows that `scan_base` gives. `precedes` is
// the order of both.
template <typename Iterator, typename Precedes, typename ScanBase>
absl::Status Merge(Iterator next, Iterator end, Precedes precedes, ScanBase scan_base,
                   Tables::Visitor visit) {
  ScanControl control = ScanControl::kContinue;
  const auto visit_writes_while = [&](auto is_due) {
    for (; control == ScanControl::kContinue && next != end && is_due((*next)->key()); ++next) {
      if (const IndexedBatch::Value value = (*next)->value()) {
        SKIFF_ASSIGN(control, visit((*next)->key(), *value));
      }
    }
    return absl::OkStatus();
  };
  SKIFF_TRY(scan_base([&](std::string_view key,
                          std::string_view value) -> absl::StatusOr<ScanControl> {
    SKIFF_TRY(visit_writes_while([&](std::string_view written) { return precedes(written, key); }));
    const bool is_replaced = next != end && (*next)->key() == key;
    if (control == ScanControl::kContinue && !is_replaced) {
      SKIFF_ASSIGN(control, visit(key, value));
    }
    return control;
  }));
  return visit_writes_while([](std::string_view) { return true; });
}

}  // namespace

absl::StatusOr<bool> Overlay::Get(Table table, std::string_view key, std::string& value,
                                  std::optional<Revision> live_at) const {
  const IndexedBatch::Write* const write = writes_->Find(table, key);
  if (write == nullptr) return base_->Get(table, key, value, live_at);
  value = write->value().value_or("");
  return write->value().has_value();
}

absl::Status Overlay::Scan(Table table, std::string_view from, std::string_view to, Visitor visit,
                           const ScanOptions& options) const {
  const auto writes = writes_->Range(table, from, to);
  if (writes.empty()) return base_->Scan(table, from, to, visit, options);

  ScanOptions base_options = options;
  base_options.on_counted.reset();  // It would count rows that the writes replace.
  const auto scan_base = [&](Visitor merge) {
    return base_->Scan(table, from, to, merge, base_options);
  };
  if (!options.backwards) return Merge(writes.begin(), writes.end(), std::less(), scan_base, visit);
  return Merge(std::reverse_iterator(writes.end()), std::reverse_iterator(writes.begin()),
               std::greater(), scan_base, visit);
}

}  // namespace skiff
