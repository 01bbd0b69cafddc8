#pragma once

#include "command_line.h"
#include "globals.h"

namespace skiff::ctl {

// Adds `machine-id` and the commands under it. `globals` must outlive the command line.
void AddMachineIdCommands(Command root, const Globals& globals);

}  // namespace skiff::ctl
