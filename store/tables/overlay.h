#pragma once

#include <memory>
#include <utility>

#include "store/tables/indexed_batch.h"
#include "store/tables/tables.h"

namespace skiff {

// The tables as they would be if `writes` were applied to `base`.
class Overlay final : public Tables {
 public:
  Overlay(std::shared_ptr<const IndexedBatch> writes, std::shared_ptr<const Tables> base)
      : writes_(std::move(writes)), base_(std::move(base)) {}

  absl::StatusOr<bool> Get(Table table, std::string_view key, std::string& value,
                           std::optional<Revision> live_at) const override;
  absl::Status Scan(Table table, std::string_view from, std::string_view to, Visitor visit,
                    const ScanOptions& options) const override;

 private:
  const std::shared_ptr<const IndexedBatch> writes_;
  const std::shared_ptr<const Tables> base_;
};

}  // namespace skiff
