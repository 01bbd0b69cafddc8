// A row is its sized key, its revision, and one more than its value's size, or zero for none. The
// value follows.
#include "store/cache/sorted_rows.h"

#include <algorithm>

#include "store/base/coding.h"

namespace skiff {
namespace {

Row Decode(Decoder& in) {
  Row row{in.Sized(), Revision(in.Varint()), std::nullopt};
  if (const int64_t size = in.Varint(); size > 0) row.value = in.Bytes(size - 1);
  return row;
}

void Append(const Row& row, std::string& out) {
  PutSized(out, row.key);
  PutVarint(out, row.revision.value);
  PutVarint(out, row.value ? row.value->size() + 1 : 0);
  out += row.value.value_or("");
}

}  // namespace

int64_t SortedRows::memory_bytes() const {
  return static_cast<int64_t>(bytes_.capacity() + offsets_.capacity() * sizeof(uint32_t));
}

Row SortedRows::operator[](size_t index) const {
  Decoder in(std::string_view(bytes_).substr(offsets_[index]));
  return Decode(in);
}

std::string_view SortedRows::KeyAt(uint32_t offset) const {
  return Decoder(std::string_view(bytes_).substr(offset)).Sized();
}

std::string_view SortedRows::EncodedAt(uint32_t offset) const {
  const std::string_view rest = std::string_view(bytes_).substr(offset);
  Decoder in(rest);
  Decode(in);
  return rest.substr(0, rest.size() - in.Rest().size());
}

size_t SortedRows::LowerBound(std::string_view key) const {
  const auto key_at = [this](uint32_t offset) { return KeyAt(offset); };
  return std::ranges::lower_bound(offsets_, key, {}, key_at) - offsets_.begin();
}

std::optional<Row> SortedRows::Find(std::string_view key) const {
  const size_t index = LowerBound(key);
  if (index == size() || KeyAt(offsets_[index]) != key) return std::nullopt;
  return (*this)[index];
}

void SortedRows::Put(const Row& row) {
  constexpr size_t kRoomForNumbers = 20;
  const size_t most_bytes = kRoomForNumbers + row.key.size() + row.value.value_or("").size();
  if (bytes_.size() + most_bytes > bytes_.capacity()) {
    // A full page grows by little, since there are many of them. A new one grows quickly.
    Repack(most_bytes + std::max<size_t>(content_bytes() / 8, std::min(4 * bytes_.size(), 512UL)));
  }
  const auto offset = static_cast<uint32_t>(bytes_.size());
  Append(row, bytes_);

  const size_t index = empty() || KeyAt(offsets_.back()) < row.key ? size() : LowerBound(row.key);
  if (index == size() || KeyAt(offsets_[index]) != row.key) {
    offsets_.insert(offsets_.begin() + index, offset);
    return;
  }
  const size_t old_size = EncodedAt(offsets_[index]).size();
  if (old_size == bytes_.size() - offset) {
    bytes_.copy(&bytes_[offsets_[index]], old_size, offset);
    bytes_.resize(offset);
  } else {
    garbage_bytes_ += static_cast<int64_t>(old_size);
    offsets_[index] = offset;
  }
}

void SortedRows::Erase(std::string_view key) {
  const size_t index = LowerBound(key);
  if (index == size() || KeyAt(offsets_[index]) != key) return;
  garbage_bytes_ += std::ssize(EncodedAt(offsets_[index]));
  offsets_.erase(offsets_.begin() + index);
  if (garbage_bytes_ > content_bytes()) ShrinkToFit();
}

SortedRows SortedRows::SplitAt(size_t index) {
  SortedRows rest = *this;
  rest.offsets_.erase(rest.offsets_.begin(), rest.offsets_.begin() + index);
  offsets_.resize(index);
  for (const uint32_t offset : offsets_) rest.garbage_bytes_ += std::ssize(EncodedAt(offset));
  garbage_bytes_ += rest.content_bytes();
  rest.ShrinkToFit();
  ShrinkToFit();
  return rest;
}

void SortedRows::Repack(size_t spare_bytes) {
  std::string packed;
  packed.reserve(content_bytes() + spare_bytes);
  if (garbage_bytes_ == 0) {
    packed += bytes_;
  } else {
    for (uint32_t& offset : offsets_) {
      const std::string_view encoded = EncodedAt(offset);
      offset = static_cast<uint32_t>(packed.size());
      packed += encoded;
    }
  }
  bytes_.swap(packed);
  garbage_bytes_ = 0;
  if (spare_bytes == 0) offsets_.shrink_to_fit();
}

}  // namespace skiff
