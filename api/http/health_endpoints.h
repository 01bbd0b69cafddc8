// /health, /livez and /readyz, with etcd's checks and words.
#pragma once

#include <memory>
#include <string_view>

#include "api/http/http.h"

namespace skiff {

struct Backend;

bool IsProbe(std::string_view path);

// For a request whose path IsProbe().
std::shared_ptr<HttpHandler> ServeProbe(Backend& backend, HttpExchange& exchange);

}  // namespace skiff
