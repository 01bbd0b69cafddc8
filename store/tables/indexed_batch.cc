#include "store/tables/indexed_batch.h"

#include <algorithm>
#include <new>

namespace skiff {
namespace {

constexpr int64_t kBytesPerWrite = 4;  // About what RocksDB adds for its table and lengths.

}  // namespace

IndexedBatch::Write::Write(Table table, std::string_view key, Value value)
    : key_size_(key.size()),
      value_size_(value.value_or("").size()),
      table_(static_cast<uint8_t>(table)),
      is_deletion_(!value) {
  char* const room = reinterpret_cast<char*>(this + 1);
  std::ranges::copy(value.value_or(""), std::ranges::copy(key, room).out);
}

void IndexedBatch::Add(Table table, std::string_view key, Value value) {
  const size_t bytes = key.size() + value.value_or("").size();
  const Write* const added =
      new (arena_.allocate(sizeof(Write) + bytes, alignof(Write))) Write(table, key, value);
  size_bytes_ += kBytesPerWrite + static_cast<int64_t>(bytes);

  Writes& writes = writes_[static_cast<size_t>(table)];
  // The hint is right for the log, and for every table in a large delete.
  const auto found = writes.insert(writes.end(), added);
  undo_.push_back({added, *found == added ? nullptr : *found});
  if (*found != added) writes.insert(writes.erase(found), added);
}

void IndexedBatch::Mark() {
  undo_.clear();
  marked_bytes_ = size_bytes_;
}

void IndexedBatch::Rollback() {
  for (; !undo_.empty(); undo_.pop_back()) {
    const auto [added, replaced] = undo_.back();
    Writes& writes = writes_[added->table_];
    writes.erase(added);
    if (replaced != nullptr) writes.insert(replaced);
  }
  size_bytes_ = marked_bytes_;
}

const IndexedBatch::Write* IndexedBatch::Find(Table table, std::string_view key) const {
  const Writes& writes = writes_[static_cast<size_t>(table)];
  const auto found = writes.find(key);
  return found == writes.end() ? nullptr : *found;
}

}  // namespace skiff
