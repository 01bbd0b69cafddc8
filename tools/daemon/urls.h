#pragma once

#include <absl/status/status.h>
#include <skiff/server.h>

#include <string>
#include <vector>

// What the daemon needs to know of its URLs before it serves them.

namespace skiff {

absl::Status CheckUrl(const std::string& url);
// Also requires a host that can be listened on without asking DNS.
absl::Status CheckListenUrl(const std::string& url);

bool UsesTls(const std::string& url);
bool IsIpAddress(const std::string& host);
// Empty for a unix socket.
std::string HostOf(const std::string& url);

// Those that serve the API, which the metrics URLs do not.
std::vector<std::string> ClientUrls(const ServerOptions& options);

}  // namespace skiff
