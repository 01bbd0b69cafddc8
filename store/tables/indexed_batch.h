#pragma once

#include <absl/container/btree_set.h>

#include <array>
#include <deque>
#include <memory_resource>
#include <optional>
#include <ranges>
#include <string_view>

#include "store/tables/tables.h"

namespace skiff {

// Writes that are not committed yet, sorted so that they can be read back. One thread may change
// it. Once it has stopped changing, any thread may read it.
//
// RocksDB's WriteBatchWithIndex does this job too, but it rebuilds its whole index to roll back,
// and hands over its writes unsorted, which makes them dearer to insert.
class IndexedBatch {
 public:
  using Value = std::optional<std::string_view>;  // None for a deletion.

  // One write. Its key and value follow it in memory, since a large delete makes millions.
  class Write {
   public:
    std::string_view key() const { return {bytes(), key_size_}; }
    Value value() const {
      return is_deletion_ ? Value() : std::string_view(bytes() + key_size_, value_size_);
    }

   private:
    friend class IndexedBatch;

    Write(Table table, std::string_view key, Value value);
    const char* bytes() const { return reinterpret_cast<const char*>(this + 1); }

    uint32_t key_size_;
    uint32_t value_size_;
    uint8_t table_;
    bool is_deletion_;
  };

  void Put(Table table, std::string_view key, std::string_view value) { Add(table, key, value); }
  void Delete(Table table, std::string_view key) { Add(table, key, std::nullopt); }

  // Rollback() undoes the writes since the last Mark().
  void Mark();
  void Rollback();

  // The last write to a key, or null.
  const Write* Find(Table table, std::string_view key) const;
  // The last write to each key of [from, to), in order. An empty `to` is no bound.
  auto Range(Table table, std::string_view from = "", std::string_view to = "") const {
    const Writes& writes = writes_[static_cast<size_t>(table)];
    const auto first = writes.lower_bound(from);
    return std::ranges::subrange(first, to.empty()  ? writes.end()
                                        : from < to ? writes.lower_bound(to)
                                                    : first);
  }

  bool empty() const { return size_bytes_ == 0; }
  int64_t size_bytes() const { return size_bytes_; }

 private:
  struct ByKey {
    using is_transparent = void;
    static std::string_view KeyOf(const Write* write) { return write->key(); }
    static std::string_view KeyOf(std::string_view key) { return key; }
    bool operator()(const auto& a, const auto& b) const { return KeyOf(a) < KeyOf(b); }
  };
  using Writes = absl::btree_set<const Write*, ByKey>;

  struct Undo {
    const Write* added;
    const Write* replaced;  // Null if there was none.
  };

  void Add(Table table, std::string_view key, Value value);

  std::pmr::monotonic_buffer_resource arena_;
  std::array<Writes, kTableCount> writes_;
  std::deque<Undo> undo_;
  int64_t size_bytes_ = 0;
  int64_t marked_bytes_ = 0;
};

}  // namespace skiff
