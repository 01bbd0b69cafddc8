#pragma once

#include <absl/status/statusor.h>
#include <skiff/node_options.h>
#include <skiff/server.h>

#include <span>
#include <string>
#include <string_view>

namespace skiff {

// All that an operator can tell the daemon.
struct Config {
  std::string data_dir;
  NodeOptions node;
  ServerOptions server;
  std::string compaction_mode = "periodic";
  std::string compaction_retention = "0";
  bool show_help = false;
  bool show_version = false;
};

// `arguments` leaves out the program's name. Fails with kInvalidArgument, naming the flag at fault.
absl::StatusOr<Config> ReadConfig(std::span<const std::string_view> arguments);

std::string Usage();

}  // namespace skiff
