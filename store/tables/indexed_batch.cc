#include "store/tables/indexed_batch.h"

#include <algorithm>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr int64_t kBytesPerWrite = 4;  // About what RocksDB adds for a column family and lengths.

}  // namespace

absl::StatusOr<bool> IndexedBatch::Get(Table table, std::string_view key,
                                       std::string& value) const {
  const Writes& writes = writes_[static_cast<size_t>(table)];
  if (const auto write = writes.find(key); write != writes.end()) {
    value = write->second.value_or("");
    return write->second.has_value();
  }
  if (table != Table::kKeys) return base_->Get(table, key, value);
  if (last_key_ && last_key_->key == key) {
    value = last_key_->value;
  } else {
    SKIFF_ASSIGN(const bool found, base_->Get(table, key, value));
    last_key_ = {std::string(key), found, value};
  }
  return last_key_->found;
}

absl::Status IndexedBatch::Scan(Table table, std::string_view from, std::string_view to,
                                Visitor visit) const {
  const Writes& writes = writes_[static_cast<size_t>(table)];
  auto next = writes.lower_bound(from);
  ScanControl control = ScanControl::kContinue;
  const auto visit_writes_while = [&](auto is_due) {
    for (; control == ScanControl::kContinue && next != writes.end() && is_due(next->first);
         ++next) {
      if (next->second) {
        SKIFF_ASSIGN(control, visit(next->first, *next->second));
      }
    }
    return absl::OkStatus();
  };

  SKIFF_TRY(base_->Scan(
      table, from, to,
      [&](std::string_view key, std::string_view value) -> absl::StatusOr<ScanControl> {
        SKIFF_TRY(visit_writes_while([key](std::string_view written) { return written < key; }));
        const bool is_replaced = next != writes.end() && next->first == key;
        if (control == ScanControl::kContinue && !is_replaced) {
          SKIFF_ASSIGN(control, visit(key, value));
        }
        return control;
      }));
  return visit_writes_while([to](std::string_view written) { return to.empty() || written < to; });
}

void IndexedBatch::Write(Table table, std::string_view key, Value value) {
  const auto [write, is_new] = writes_[static_cast<size_t>(table)].try_emplace(CopyToArena(key));
  undo_.push_back(
      {table, write->first, is_new ? std::nullopt : std::optional<Value>(write->second)});
  write->second = value;
  size_bytes_ += kBytesPerWrite + std::ssize(key) + std::ssize(value.value_or(""));
}

std::string_view IndexedBatch::CopyToArena(std::string_view bytes) {
  auto* const copy = static_cast<char*>(arena_.allocate(bytes.size(), /*alignment=*/1));
  std::ranges::copy(bytes, copy);
  return {copy, bytes.size()};
}

void IndexedBatch::Mark() {
  undo_.clear();
  marked_bytes_ = size_bytes_;
}

void IndexedBatch::Rollback() {
  for (; !undo_.empty(); undo_.pop_back()) {
    const auto& [table, key, earlier_write] = undo_.back();
    Writes& writes = writes_[static_cast<size_t>(table)];
    if (earlier_write) {
      writes[key] = *earlier_write;
    } else {
      writes.erase(key);
    }
  }
  size_bytes_ = marked_bytes_;
}

void IndexedBatch::ForEachWrite(
    absl::FunctionRef<void(Table, std::string_view, Value)> visit) const {
  for (int table = 0; table < kTableCount; ++table) {
    for (const auto& [key, value] : writes_[table]) visit(static_cast<Table>(table), key, value);
  }
}

}  // namespace skiff
