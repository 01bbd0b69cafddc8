// skiffctl: etcdctl's everyday commands, and those for what Skiff adds.

#include <cstdlib>

#include "commands.h"

int main(int argc, char** argv) {
  namespace ctl = skiff::ctl;
  // gRPC would repeat, for each attempt, a failure that the command reports once.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  ctl::Globals globals;
  ctl::CommandLine line("skiffctl", "A client for Skiff. For users and roles, use etcdctl.",
                        SKIFF_VERSION);
  line.root().Examples(
      "  skiffctl put greeting hello\n"
      "  skiffctl get /jobs/ --prefix -w table\n"
      "  skiffctl --endpoints https://db:2379 --cacert ca.pem status");
  globals.AddFlags(line.root());
  ctl::AddKeyCommands(line.root(), globals);
  ctl::AddLeaseCommands(line.root(), globals);
  ctl::AddStatusCommand(line.root(), globals);
  ctl::AddMachineIdCommands(line.root(), globals);
  ctl::AddSnapshotCommands(line.root(), globals);
  ctl::AddRepairCommands(line.root(), globals);
  return line.Run(argc, argv);
}
