#pragma once

namespace skiff {

// Sends what gRPC and Protobuf have to say to our log. Call it once.
void AdoptLibraryLogs();

}  // namespace skiff
