// `snapshot` and the commands under it.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "api/client/endpoint_pool.h"
#include "api/wire/errors.h"
#include "commands.h"
#include "output.h"
#include "raftless/backup/snapshot_file.h"
#include "skiff/proto/maintenance.pb.h"
#include "store/base/atomic_file.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {
namespace {

namespace pb = etcdserverpb;

// The arguments of every command in this file. Only one command runs.
struct Arguments {
  std::string file;
  std::string directory;
  std::optional<int64_t> bump_revision;
  RestoreOptions options;
  bool unused = false;
};

absl::Status Download(EndpointPool& endpoints, AtomicFile& file, ProgressBar& bar) {
  // This finds a server that answers, and logs in.
  pb::StatusResponse unused;
  SKIFF_TRY(endpoints.Call("/etcdserverpb.Maintenance/Status", pb::StatusRequest(), unused,
                           EndpointPool::Idempotency::kSafe));
  SKIFF_ASSIGN(const std::string token, endpoints.Token(endpoints.NewDeadline()));
  const std::unique_ptr<ChannelStream> stream =
      endpoints.channel(endpoints.endpoint_index())
          .Stream("/etcdserverpb.Maintenance/Snapshot", token);
  stream->Send(pb::SnapshotRequest());
  stream->SendNoMore();

  bar.Show("waiting", 0);
  // The digest follows the message whose remaining_bytes is zero. There is no deadline, since pings
  // detect a dead server.
  pb::SnapshotResponse piece;
  double received_bytes = 0;
  for (bool is_digest = false, had_all = false; !is_digest;) {
    if (const auto received = stream->Receive(piece, Deadline::max()); !received.ok())
      return FromWire(received.status());
    SKIFF_TRY(file.Append(piece.blob()));
    is_digest = std::exchange(had_all, piece.remaining_bytes() == 0);
    received_bytes += static_cast<double>(piece.blob().size());
    bar.Show("saving",
             received_bytes / (received_bytes + static_cast<double>(piece.remaining_bytes())));
  }
  return absl::OkStatus();
}

absl::Status Save(const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(const auto endpoints, EndpointPool::Open(globals.endpoints, globals.client));
  SKIFF_ASSIGN(const std::unique_ptr<AtomicFile> file, AtomicFile::Create(arguments.file));
  {
    ProgressBar bar;
    SKIFF_TRY(Download(*endpoints, *file, bar));
    SKIFF_ASSIGN(const auto saved, SnapshotFile::Open(file->temp_path(), bar.receiver()));
    if (!saved->has_digest()) return absl::DataLossError("the server sent no digest");
  }
  SKIFF_TRY(file->Commit());
  if (globals.wants_json()) {
    PrintJson({{"file", arguments.file}});
  } else {
    std::cout << "Snapshot saved at " << Printable(arguments.file) << "\n";
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<SnapshotFile>> OpenChecked(const std::string& path,
                                                          ProgressBar& bar) {
  SKIFF_ASSIGN(std::unique_ptr<SnapshotFile> file, SnapshotFile::Open(path, bar.receiver()));
  if (!file->has_digest()) {
    std::cerr << "skiffctl: warning: the file has no digest, so it cannot be checked. If it is "
                 "etcd's own "
                 "database, and etcd did not stop cleanly, etcd's log may hold later writes.\n";
  }
  return file;
}

absl::StatusOr<SnapshotFile::Summary> Summarise(const Arguments& arguments) {
  ProgressBar bar;
  SKIFF_ASSIGN(const auto file, OpenChecked(arguments.file, bar));
  return file->Summarise();
}

absl::Status Status(const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(const SnapshotFile::Summary summary, Summarise(arguments));
  if (globals.wants_json()) {
    PrintJson({{"hash", summary.hash},
               {"revision", summary.revision.value},
               {"totalKey", summary.keys},
               {"totalSize", summary.size_bytes},
               {"leases", summary.leases}});
  } else {
    PrintTable({{"HASH", "REVISION", "KEYS", "LEASES", "SIZE"},
                {absl::StrFormat("%08x", summary.hash), absl::StrCat(summary.revision.value),
                 absl::StrCat(summary.keys), absl::StrCat(summary.leases),
                 HumanBytes(summary.size_bytes)}});
  }
  return absl::OkStatus();
}

absl::StatusOr<StoreState> RunRestore(const Arguments& arguments) {
  ProgressBar bar;
  SKIFF_ASSIGN(const auto file, OpenChecked(arguments.file, bar));
  RestoreOptions options = arguments.options;
  options.bump_revision = arguments.bump_revision.value_or(0);
  return file->Restore(arguments.directory, options);
}

absl::Status Restore(const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(const StoreState state, RunRestore(arguments));
  if (globals.wants_json()) {
    PrintJson({{"revision", state.revision.value}, {"keys", state.live_keys}});
  } else {
    std::cout << "restored " << state.live_keys << " keys at revision " << state.revision << " to "
              << Printable(arguments.directory) << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

void AddSnapshotCommands(Command root, const Globals& globals) {
  Command group = root.AddCommand("snapshot", "Back up and restore, in etcd's format");
  group.Examples(
      "  skiffctl snapshot save backup.db\n"
      "  skiffctl snapshot restore backup.db --data-dir /var/lib/skiff\n"
      "  skiffctl snapshot restore backup.db --data-dir new --bump-revision 1000000000 "
      "--mark-compacted");

  const auto arguments = std::make_shared<Arguments>();
  using Run = absl::Status(const Globals&, const Arguments&);
  const auto add = [&](const char* name, const char* help, Run* run) {
    Command command = group.AddCommand(name, help);
    command.Does([&globals, arguments, run] { return run(globals, *arguments); });
    return command.Add({"FILE", "", "The snapshot", /*required=*/true}, Into(arguments->file));
  };
  add("save", "Copy a running store, Skiff's or etcd's, to a file", Save);
  add("status", "Check a snapshot, and say what it holds", Status);
  add("restore", "Make a new store from a snapshot, or from a stopped etcd's member/snap/db",
      Restore)
      .Add({"--data-dir", "DIR", "A directory that is new or empty", /*required=*/true},
           Into(arguments->directory))
      .Add({"--bump-revision", "N", "Add this to the revision, so that it does not go back"},
           Into(arguments->bump_revision))
      .AddSwitch("--mark-compacted", "Give up all history, so that watchers read afresh",
                 arguments->options.mark_compacted)
      .Add({"--machine-id-hold-off", "DURATION",
            "How long machine ids wait to be used (default 30s)"},
           Into(arguments->options.machine_id_hold_off))
      .AddSwitch("--skip-hash-check", "No effect: a digest is checked if there is one",
                 arguments->unused);
}

}  // namespace skiff::ctl
