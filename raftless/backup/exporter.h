#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "raftless/backup/bolt_writer.h"
#include "raftless/backup/sha256.h"
#include "store/mvcc/reader.h"

namespace skiff {

// A piece of a snapshot file.
struct SnapshotPiece {
  std::string bytes{};          // Empty during the first pass, which plans the file.
  int64_t remaining_bytes = 0;  // As etcd counts them: without the digest, which is the last piece.
  bool is_last = false;
};

// Makes etcd's snapshot file of a store, in steps of bounded size. Only one thread may use it.
class Exporter {
 public:
  // Every step must read the same view.
  absl::StatusOr<SnapshotPiece> Step(Reader& reader);

 private:
  // Goes through the store once.
  struct Pass {
    absl::Status Step(Reader& reader);

    bolt::Writer writer;
    std::optional<Position> next;  // Where to go on in the log. It is unset before the first step.
    Revision last{1};
    std::optional<std::string> front;  // The file's first pages, once the pass has finished.
  };

  Pass plan_;
  Pass copy_;
  int64_t sent_bytes_ = 0;
  Sha256 digest_;
};

}  // namespace skiff
