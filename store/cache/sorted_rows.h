#pragma once

#include <skiff/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// A row of a table, and the revision that last changed it.
struct Row {
  std::string_view key;
  Revision revision;
  std::optional<std::string_view> value;  // None if that change deleted it.
};

// A few hundred rows in key order, packed into one buffer so that each costs about ten bytes more
// than its contents. A Row that it gives out lasts until the next change.
class SortedRows {
 public:
  size_t size() const { return offsets_.size(); }
  bool empty() const { return offsets_.empty(); }
  int64_t content_bytes() const { return std::ssize(bytes_) - garbage_bytes_; }
  int64_t memory_bytes() const;

  Row operator[](size_t index) const;
  // The index of the first row at or after `key`.
  size_t LowerBound(std::string_view key) const;
  std::optional<Row> Find(std::string_view key) const;

  // Adds the row, or replaces the one with its key. `row` must not point into this object.
  void Put(const Row& row);
  void Erase(std::string_view key);
  // Removes the rows from `index` on, and returns them.
  SortedRows SplitAt(size_t index);
  void ShrinkToFit() { Repack(0); }

 private:
  std::string_view KeyAt(uint32_t offset) const;
  std::string_view EncodedAt(uint32_t offset) const;
  // Drops the garbage, and leaves room for `spare_bytes` more.
  void Repack(size_t spare_bytes);

  std::string bytes_;              // The rows, in no order.
  std::vector<uint32_t> offsets_;  // Where each starts, in key order.
  int64_t garbage_bytes_ = 0;      // Of rows that were replaced or erased.
};

}  // namespace skiff
