#pragma once

#include <skiff/client.h>

#include <memory>
#include <string>
#include <vector>

#include "command_line.h"

namespace skiff::ctl {

// What the global flags say. It is complete by the time a command runs.
struct Globals {
  enum class Format { kSimple, kTable, kJson };

  // The globals must outlive the command line.
  void AddFlags(Command root);

  bool wants_json() const { return format == Format::kJson; }
  absl::StatusOr<std::unique_ptr<Client>> Connect() const {
    return Client::Connect(endpoints, client);
  }

  std::vector<std::string> endpoints = {"127.0.0.1:2379"};
  ClientOptions client;
  Format format = Format::kSimple;
};

}  // namespace skiff::ctl
