#pragma once

#include <string_view>

namespace skiff {

// Sends a state such as "READY=1" to the service manager, if there is one. A failure is logged.
void NotifySystemd(std::string_view state);

}  // namespace skiff
