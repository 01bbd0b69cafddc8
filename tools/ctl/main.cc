// skiffctl: a client for what Skiff adds to etcd.

#include "api/channel.h"
#include "command_line.h"
#include "globals.h"
#include "machine_id_commands.h"

namespace skiff::ctl {
namespace {

void AddGlobalFlags(Command root, Globals& globals) {
  root.Add({"--endpoints", "URL", "The server (default " + globals.endpoint + ")"},
           [&](const std::string& text) {
             globals.endpoint = text;
             return Channel::CheckEndpoint(text);
           });
  root.Add({"--command-timeout", "DURATION", "How long to wait for each answer (default 5s)"},
           Into(globals.timeout));
  root.Add({"-w,--write-out", "simple|json", "The format of the output (default simple)"},
           [&](const std::string& text) {
             // etcdctl takes -w=json, and CLI11 leaves the sign in the value.
             const std::string format = text.substr(text.starts_with('=') ? 1 : 0);
             globals.json = format == "json";
             if (globals.json || format == "simple") return absl::OkStatus();
             return Expected("simple or json", format);
           });
}

}  // namespace
}  // namespace skiff::ctl

int main(int argc, char** argv) {
  skiff::ctl::Globals globals;
  skiff::ctl::CommandLine line(
      "skiffctl", "Manages Skiff's machine ids. For keys, watches and leases, use etcdctl.",
      SKIFF_VERSION);
  skiff::ctl::AddGlobalFlags(line.root(), globals);
  skiff::ctl::AddMachineIdCommands(line.root(), globals);
  return line.Run(argc, argv);
}
