#pragma once

namespace skiff {

// Sends what Protobuf has to say to our log. Call it once.
void AdoptLibraryLogs();

}  // namespace skiff
