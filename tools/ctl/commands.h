// skiffctl's commands. Each *_command(s).cc file describes a family of them to the CommandLine,
// which runs one only after the whole line has been parsed. `globals` must outlive the command
// line.
#pragma once

#include <skiff/types.h>

#include "command_line.h"
#include "globals.h"

namespace skiff::ctl {

void AddKeyCommands(Command root, const Globals& globals);
void AddLeaseCommands(Command root, const Globals& globals);
void AddStatusCommand(Command root, const Globals& globals);
void AddSnapshotCommands(Command root, const Globals& globals);
void AddRepairCommands(Command root, const Globals& globals);
void AddMachineIdCommands(Command root, const Globals& globals);

// A lease's id, in hexadecimal.
Command::Reader Into(LeaseId& target);

}  // namespace skiff::ctl
