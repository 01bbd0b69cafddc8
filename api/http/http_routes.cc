#include "api/http/http_routes.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "api/http/gateway.h"
#include "api/http/health_endpoints.h"
#include "api/http/http_util.h"
#include "api/rpc/server_context.h"
#include "api/wire/etcd_version.h"

namespace skiff {
namespace {

std::shared_ptr<HttpHandler> ServeMonitoring(ServerContext& context, const Metrics& metrics,
                                             HttpExchange& exchange) {
  const std::string& path = exchange.request().path;
  if (IsProbe(path)) return ServeProbe(context, exchange);
  if (path == "/metrics") {
    exchange.Respond(200, {{"Content-Type", Metrics::kContentType}}, metrics.Render());
  } else {
    RespondWithText(exchange, 404, "404 page not found\n");
  }
  return nullptr;
}

void ServeVersion(HttpExchange& exchange) {
  if (!RequireGet(exchange)) return;
  exchange.Respond(
      200, {{"Content-Type", "application/json"}},
      absl::StrCat(R"({"etcdserver":")", kEtcdVersion, R"(","etcdcluster":")", kEtcdClusterVersion,
                   R"(","storage":")", kEtcdClusterVersion, R"("})"));
}

// An empty list allows everything, as "*" does.
bool Allows(const std::vector<std::string>& list, const std::string& item) {
  return list.empty() || std::ranges::count(list, "*") > 0 || std::ranges::count(list, item) > 0;
}

// The Host header without its port.
std::string HostOf(const HttpRequest& request) {
  std::string host(FindHeader(request, "host").value_or(""));
  if (host.starts_with('[') && host.find("]:") != std::string::npos) {
    return host.substr(1, host.find("]:") - 1);
  }
  if (std::ranges::count(host, ':') == 1) host.resize(host.find(':'));
  return host;
}

class HttpRouter {
 public:
  HttpRouter(ServerContext& context, const Methods& methods, const Metrics& metrics,
             ServerOptions options)
      : context_(context),
        metrics_(metrics),
        options_(std::move(options)),
        gateway_(context, methods) {}

  std::shared_ptr<HttpHandler> Serve(HttpExchange& exchange) {
    const HttpRequest& request = exchange.request();
    // This defeats DNS rebinding: a web page whose name resolves to us still sends that name as
    // Host.
    if (!request.is_secure && !Allows(options_.allowed_hosts, HostOf(request))) {
      RespondWithText(exchange, 421,
                      absl::StrCat("The host \"", absl::CHexEscape(HostOf(request)),
                                   "\" is not allowed. Add it to --host-whitelist, or use TLS.\n"));
      return nullptr;
    }
    const bool for_gateway = options_.gateway && Gateway::Owns(request.path);
    if (for_gateway && HasMisleadingCertificate(request)) {
      RespondWithText(exchange, 400,
                      "CommonName of client sending a request against gateway will be ignored and "
                      "not used as expected\n");
      return nullptr;
    }

    exchange.extra_headers = CorsHeaders(request);
    if (request.method == "OPTIONS") {
      exchange.Respond(200, {}, "");
      return nullptr;
    }
    if (for_gateway) return gateway_.Serve(exchange);
    if (request.path != "/version") return ServeMonitoring(context_, metrics_, exchange);
    ServeVersion(exchange);
    return nullptr;
  }

 private:
  // Over gRPC the client's certificate would name a user, but the gateway ignores it. etcd refuses
  // such a request rather than mislead the client.
  bool HasMisleadingCertificate(const HttpRequest& request) const {
    return options_.tls.client_cert_auth && !request.common_name.value_or("").empty() &&
           context_.engine->authorizer().is_auth_enabled();
  }

  HttpHeaders CorsHeaders(const HttpRequest& request) const {
    const std::string origin(
        Allows(options_.cors_origins, "*") ? "*" : FindHeader(request, "origin").value_or(""));
    if (!Allows(options_.cors_origins, origin)) return {};
    return {{"Access-Control-Allow-Methods", "POST, GET, OPTIONS, PUT, DELETE"},
            {"Access-Control-Allow-Origin", origin},
            {"Access-Control-Allow-Headers", "accept, content-type, authorization"}};
  }

  ServerContext& context_;
  const Metrics& metrics_;
  const ServerOptions options_;
  Gateway gateway_;
};

}  // namespace

HttpRoutes ClientRoutes(ServerContext& context, const Methods& methods, const Metrics& metrics,
                        const ServerOptions& options) {
  return std::bind_front(&HttpRouter::Serve,
                         std::make_shared<HttpRouter>(context, methods, metrics, options));
}

HttpRoutes MetricsRoutes(ServerContext& context, const Metrics& metrics) {
  return [&](HttpExchange& exchange) { return ServeMonitoring(context, metrics, exchange); };
}

}  // namespace skiff
