// verify and salvage, which work on the directory of a stopped store.

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "output.h"
#include "raftless/backup/restore.h"
#include "store/base/status_macros.h"
#include "store/offline/verify.h"

namespace skiff::ctl {
namespace {

struct Arguments {
  std::string directory;
  std::string target;
  // This is more writes than a damaged write-ahead log could have held.
  std::optional<int64_t> bump_revision = 1'000'000'000;
  RestoreOptions options{.mark_compacted = true};
};

absl::Status Verify(const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(const StoreState state, VerifyStore(arguments.directory));
  if (globals.wants_json()) {
    PrintJson({{"revision", state.revision.value}, {"keys", state.live_keys}});
  } else {
    std::cout << "sound: " << state.live_keys << " keys at revision " << state.revision << "\n";
  }
  return absl::OkStatus();
}

absl::Status RunSalvage(const Globals& globals, Arguments arguments) {
  arguments.options.bump_revision = *arguments.bump_revision;
  std::vector<std::string> losses;
  SKIFF_ASSIGN(const StoreState state,
               Salvage(arguments.directory, arguments.target, arguments.options,
                       [&](const std::string& loss) { losses.push_back(loss); }));
  if (globals.wants_json()) {
    PrintJson({{"revision", state.revision.value}, {"keys", state.live_keys}, {"losses", losses}});
    return absl::OkStatus();
  }
  for (const std::string& loss : losses) std::cout << "lost: " << Printable(loss) << "\n";
  if (losses.empty()) std::cout << "nothing was found to be lost\n";
  std::cout << "copied " << state.live_keys << " keys to " << Printable(arguments.target)
            << ", now at revision " << state.revision << ", without their history\n";
  return absl::OkStatus();
}

}  // namespace

void AddRepairCommands(Command root, const Globals& globals) {
  const auto arguments = std::make_shared<Arguments>();
  const Command::Argument directory{"--data-dir", "DIR", "That of a stopped skiffd",
                                    /*required=*/true};
  root.AddCommand("verify", "Read a whole store, and report any damage")
      .Add(directory, Into(arguments->directory))
      .Examples("  skiffctl verify --data-dir /var/lib/skiff")
      .Does([&globals, arguments] { return Verify(globals, *arguments); });

  root.AddCommand("salvage", "Copy what can be read of a damaged store, and say what is lost")
      .Add(directory, Into(arguments->directory))
      .Add({"TO,--to", "DIR", "A new directory for the copy", /*required=*/true},
           Into(arguments->target))
      .Add({"--bump-revision", "N", "How far to move the revision forward (default 1000000000)"},
           Into(arguments->bump_revision, 1))
      .Add({"--machine-id-hold-off", "DURATION",
            "How long machine ids wait to be used (default 30s)"},
           Into(arguments->options.machine_id_hold_off))
      .Examples("  skiffctl salvage --data-dir /var/lib/skiff --to /var/lib/skiff.new")
      .Does([&globals, arguments] { return RunSalvage(globals, *arguments); });
}

}  // namespace skiff::ctl
