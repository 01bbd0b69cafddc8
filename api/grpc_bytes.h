// Between serialised messages and gRPC's buffers, copying as little as may be.
#pragma once

#include <absl/status/status.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>
#include <grpcpp/support/status.h>

#include <string>
#include <string_view>
#include <utility>

#include "api/outgoing.h"

namespace skiff {

inline grpc::ByteBuffer ToBuffer(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  const grpc::Slice slice(
      owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
      owned);
  return {&slice, 1};
}

inline grpc::ByteBuffer ToBuffer(Outgoing message) {
  if (message.loans.empty()) return ToBuffer(std::move(message.own));
  using Owner = std::shared_ptr<const Outgoing>;
  const Owner owner = std::make_shared<Outgoing>(std::move(message));
  std::vector<grpc::Slice> slices;
  owner->ForEachPiece([&](std::string_view piece) {
    slices.emplace_back(
        const_cast<char*>(piece.data()), piece.size(),
        [](void* held) { delete static_cast<Owner*>(held); }, new Owner(owner));
  });
  return {slices.data(), slices.size()};
}

// Empties `buffer` into one piece of memory.
class FlatBytes {
 public:
  explicit FlatBytes(grpc::ByteBuffer& buffer) {
    if (!buffer.TrySingleSlice(&slice_).ok()) (void)buffer.DumpToSingleSlice(&slice_);
    buffer.Clear();
  }

  std::string_view view() const {
    return {reinterpret_cast<const char*>(slice_.begin()), slice_.size()};
  }

 private:
  grpc::Slice slice_;
};

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace skiff
