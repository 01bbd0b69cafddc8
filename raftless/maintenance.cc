#include "raftless/maintenance.h"

#include <algorithm>
#include <utility>

namespace skiff {

void Maintenance::Status(const Caller& caller, Done<NodeStatus> done) {
  pipeline_.Read(
      caller, {Lane::kLiveness},
      [this](Reader& reader) -> absl::StatusOr<NodeStatus> {
        const int64_t size_bytes = store_.database().size_bytes();
        return NodeStatus{reader.revision(), size_bytes,
                          std::min(size_bytes, reader.state().log_bytes)};
      },
      std::move(done));
}

}  // namespace skiff
