// /health, /livez and /readyz, with etcd's checks and words.
#pragma once

#include <memory>
#include <string_view>

#include "api/http/http.h"

namespace skiff {

struct ServerContext;

bool IsProbe(std::string_view path);

// For a request whose path IsProbe().
std::shared_ptr<HttpHandler> ServeProbe(ServerContext& context, HttpExchange& exchange);

}  // namespace skiff
