#include "api/http_routes.h"

#include <absl/strings/str_cat.h>

#include "api/etcd_version.h"

namespace skiff {
namespace {

std::shared_ptr<HttpHandler> NotFound(HttpExchange& exchange) {
  exchange.Respond(404, {{"Content-Type", "text/plain; charset=utf-8"}}, "404 page not found\n");
  return nullptr;
}

}  // namespace

HttpRoutes ClientRoutes(Backend&, const Methods&, const ServerOptions&) {
  return [](HttpExchange& exchange) -> std::shared_ptr<HttpHandler> {
    if (exchange.request().path != "/version") return NotFound(exchange);
    exchange.Respond(
        200, {{"Content-Type", "application/json"}},
        absl::StrCat(R"({"etcdserver":")", kEtcdVersion, R"(","etcdcluster":")",
                     kEtcdClusterVersion, R"(","storage":")", kEtcdClusterVersion, R"("})"));
    return nullptr;
  };
}

HttpRoutes MetricsRoutes(Backend&, const ServerOptions&) { return NotFound; }

}  // namespace skiff
