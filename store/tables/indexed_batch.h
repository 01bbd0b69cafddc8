#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <memory>
#include <memory_resource>
#include <optional>
#include <vector>

#include "store/tables/tables.h"

namespace skiff {

// Uncommitted writes, which reads see on top of `base`. Only one thread may use it.
//
// RocksDB's WriteBatchWithIndex does this job too, but it rebuilds its whole index to roll back,
// and hands over its writes unsorted, which makes them slower to insert.
class IndexedBatch final : public Tables {
 public:
  using Value = std::optional<std::string_view>;  // None for a deletion.

  explicit IndexedBatch(std::unique_ptr<Tables> base) : base_(std::move(base)) {}

  absl::StatusOr<bool> Get(Table table, std::string_view key, std::string& value) const override;
  absl::Status Scan(Table table, std::string_view from, std::string_view to,
                    Visitor visit) const override;

  void Put(Table table, std::string_view key, std::string_view value) {
    Write(table, key, CopyToArena(value));
  }
  void Delete(Table table, std::string_view key) { Write(table, key, std::nullopt); }

  // Rollback() undoes the writes since the last Mark().
  void Mark();
  void Rollback();

  // Visits the last write to each key, in order.
  void ForEachWrite(absl::FunctionRef<void(Table, std::string_view key, Value)> visit) const;

  bool empty() const { return size_bytes_ == 0; }
  int64_t size_bytes() const { return size_bytes_; }

 private:
  using Writes = absl::btree_map<std::string_view, Value, std::less<>>;

  struct Undo {
    Table table;
    std::string_view key;
    std::optional<Value> earlier_write;
  };

  struct Lookup {
    std::string key;
    bool found;
    std::string value;
  };

  void Write(Table table, std::string_view key, Value value);
  std::string_view CopyToArena(std::string_view bytes);

  const std::unique_ptr<Tables> base_;
  std::pmr::monotonic_buffer_resource arena_;
  std::array<Writes, kTableCount> writes_;
  std::vector<Undo> undo_;
  int64_t size_bytes_ = 0;
  int64_t marked_bytes_ = 0;
  // The last look-up in `keys`. A transaction usually compares a key and then replaces it, which
  // looks it up twice.
  mutable std::optional<Lookup> last_key_;
};

}  // namespace skiff
