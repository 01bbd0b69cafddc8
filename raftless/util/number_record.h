// A number that the node keeps in a named record.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "store/base/coding.h"
#include "store/base/status_macros.h"
#include "store/mvcc/batch.h"
#include "store/mvcc/reader.h"

namespace skiff {

// Zero if it was never saved.
inline absl::StatusOr<int64_t> LoadNumber(Reader& reader, std::string_view name) {
  SKIFF_ASSIGN(const std::optional<std::string> bytes, reader.FindRecord(name));
  if (!bytes) return 0;
  Decoder decoder(*bytes);
  const int64_t number = decoder.Varint();
  SKIFF_TRY(decoder.Finish("number"));
  return number;
}

inline void SaveNumber(Batch& batch, std::string_view name, int64_t number) {
  std::string bytes;
  PutVarint(bytes, number);
  batch.PutRecord(name, bytes);
}

}  // namespace skiff
