#pragma once

#include <skiff/kv.h>
#include <skiff/node_options.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace skiff {

struct RestoreOptions {
  // Only for a backup: restores the last state that is not past either. By default, the newest.
  std::optional<Revision> revision{};
  std::optional<Timestamp> time{};
  // Clients may have seen writes that the new store lacks. So unless this is set, the revision
  // jumps far ahead and history is compacted, which makes every watcher read its keys again. That
  // goes for a snapshot too, whereas `skiffctl snapshot restore` keeps history, as etcd's does.
  bool keep_history = false;
  // A machine id whose record was lost may still be in use, so no id makes snowflakes this soon.
  std::chrono::milliseconds machine_id_hold_off = std::chrono::seconds(30);
  // Is told of each loss or doubt that does not stop the restore.
  std::function<void(std::string_view message)> warn{};
};

// A store inside this process.
//
//   absl::StatusOr<std::unique_ptr<skiff::Node>> node = skiff::Node::Open("data");
//   if (node.ok()) (*node)->Put("greeting", "hello");
//
// Destroying a node closes it: leases keep their remaining time, watchers end with Error::kStopped,
// and every thread and file is freed. No call may be under way then.
class Node : public Kv {
 public:
  // Later releases may add fields at the end.
  struct Stats {
    // OK exactly when a server's /readyz would pass. It is kDataLoss if the store is known to be
    // damaged, kUnavailable if the node can write no more, and otherwise the error of a read.
    absl::Status health{};
    Revision revision{};
    Revision compact_revision{};  // Zero if nothing has been compacted.
    int64_t keys = 0;
    int64_t size_bytes = 0;   // The database's size, as a server reports it.
    int64_t used_bytes = 0;   // What counts against the quota: keys, their history, and leases.
    int64_t quota_bytes = 0;  // Zero for no quota.
    bool is_full = false;     // Puts fail with Error::kNoSpace. That leaves `health` OK.
    // The age of the oldest write that the backup lacks, or zero. It is empty if there is no
    // backup, or none yet that could be restored.
    std::optional<std::chrono::milliseconds> backup_lag{};
  };

  // Opens the store in `directory`, creating both if need be. Fails with kFailedPrecondition if the
  // directory is in use or in a newer format, kInvalidArgument for a bad option, and kDataLoss if
  // the store is damaged.
  static absl::StatusOr<std::unique_ptr<Node>> Open(const std::filesystem::path& directory,
                                                    const NodeOptions& options = {});

  // Opens an empty store that touches no disk and ends with the node. It is otherwise like any
  // other, which suits unit tests. Fails with kInvalidArgument for a bad option, or for a backup.
  static absl::StatusOr<std::unique_ptr<Node>> OpenInMemory(const NodeOptions& options = {});

  // Makes a store in `directory`, which must be empty or absent, from a snapshot file or from the
  // directory of a continuous backup. The store appears only once it is whole. Fails with
  // kNotFound if there is nothing at `source`, kOutOfRange if a backup does not cover the point
  // that was asked for, kInvalidArgument for a bad option, and kDataLoss if the source is damaged.
  static absl::Status Restore(const std::filesystem::path& source,
                              const std::filesystem::path& directory,
                              const RestoreOptions& options = {});

  // Reads the whole of a stopped store, a snapshot file or a backup's directory, and changes
  // nothing. Fails with kDataLoss if it is damaged or may not be whole, kNotFound if there is
  // nothing at `path`, and kFailedPrecondition if a node has the store open.
  static absl::Status Verify(const std::filesystem::path& path);

  // Writes the store as it is now to a file in etcd's snapshot format, while other calls go on. The
  // file is replaced only once the new one is whole and synced. Restore() reads it, and so does
  // `skiffctl snapshot restore`.
  virtual absl::Status SaveSnapshot(const std::filesystem::path& file) = 0;

  // Reads no keys, so it is cheap enough for a probe.
  virtual Stats stats() = 0;

 private:
  template <typename Interface>
  friend class BackedKv;
  Node() = default;
};

}  // namespace skiff
