#pragma once

#include <skiff/machine_id_guard.h>

#include <string>
#include <vector>

#include "globals.h"

namespace skiff::ctl {

// Acquires a machine id, and runs `command` only within the id's window. Ends with the command's
// exit code, or with an error if it had to be stopped. Call it before any thread has started.
absl::Status HoldWhileRunning(const Globals& globals, const std::string& name_space,
                              const MachineIdOptions& options,
                              const std::vector<std::string>& command);

}  // namespace skiff::ctl
