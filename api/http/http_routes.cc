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

std::shared_ptr<HttpHandler> ServeMonitoring(ServerContext& context, HttpExchange& exchange) {
  const std::string& path = exchange.request().path;
  if (IsProbe(path)) return ServeProbe(context, exchange);
  if (path == "/metrics") {
    exchange.Respond(200, {{"Content-Type", Metrics::kContentType}}, context.metrics->Render());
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

// Stands between the server and a route, and adds headers to the response.
class WithHeaders final : public HttpExchange, public HttpHandler {
 public:
  WithHeaders(HttpExchange& exchange, HttpHeaders headers)
      : exchange_(exchange), headers_(std::move(headers)) {}
  ~WithHeaders() override { handler.reset(); }  // While its exchange is whole.

  const HttpRequest& request() const override { return exchange_.request(); }
  std::shared_ptr<Executor> executor() const override { return exchange_.executor(); }

  void Respond(int status, HttpHeaders headers, std::string body) override {
    headers.merge(headers_);
    exchange_.Respond(status, std::move(headers), std::move(body));
  }
  void StartChunks(int status, HttpHeaders headers) override {
    headers.merge(headers_);
    exchange_.StartChunks(status, std::move(headers));
  }
  void WriteChunk(std::string bytes, absl::AnyInvocable<void()> written) override {
    exchange_.WriteChunk(std::move(bytes), std::move(written));
  }
  void EndChunks() override { exchange_.EndChunks(); }

  void OnDrain() override { handler->OnDrain(); }

  std::shared_ptr<HttpHandler> handler;

 private:
  HttpExchange& exchange_;
  HttpHeaders headers_;
};

class HttpRouter {
 public:
  HttpRouter(ServerContext& context, const Methods& methods, ServerOptions options)
      : context_(context), options_(std::move(options)), gateway_(context, methods) {}

  std::shared_ptr<HttpHandler> Serve(HttpExchange& exchange) {
    const HttpRequest& request = exchange.request();
    // A web page whose own name has been made to resolve to us still sends that name.
    if (!request.is_secure && !Allows(options_.allowed_hosts, HostOf(request))) {
      RespondWithText(exchange, 421,
                      absl::StrCat("The host \"", absl::CHexEscape(HostOf(request)),
                                   "\" is not allowed. Add it to --host-whitelist, or use TLS.\n"));
      return nullptr;
    }
    const bool for_gateway = options_.gateway && Gateway::Owns(request.path);
    if (for_gateway && MayExpectItsNameToCount(request)) {
      RespondWithText(exchange, 400,
                      "CommonName of client sending a request against gateway will be ignored and "
                      "not used as expected\n");
      return nullptr;
    }

    auto decorated = std::make_shared<WithHeaders>(exchange, CorsHeaders(request));
    decorated->handler = Route(*decorated, for_gateway);
    return decorated->handler == nullptr ? nullptr : decorated;
  }

 private:
  std::shared_ptr<HttpHandler> Route(HttpExchange& exchange, bool for_gateway) {
    if (exchange.request().method == "OPTIONS") {
      exchange.Respond(200, {}, "");
      return nullptr;
    }
    if (for_gateway) return gateway_.Serve(exchange);
    if (exchange.request().path != "/version") return ServeMonitoring(context_, exchange);
    ServeVersion(exchange);
    return nullptr;
  }

  // Over gRPC its certificate would name a user. Here it would not, and etcd refuses to mislead.
  bool MayExpectItsNameToCount(const HttpRequest& request) const {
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
  const ServerOptions options_;
  Gateway gateway_;
};

}  // namespace

HttpRoutes ClientRoutes(ServerContext& context, const Methods& methods,
                        const ServerOptions& options) {
  return [site = std::make_shared<HttpRouter>(context, methods, options)](HttpExchange& exchange) {
    return site->Serve(exchange);
  };
}

HttpRoutes MetricsRoutes(ServerContext& context, const ServerOptions&) {
  return [&context](HttpExchange& exchange) { return ServeMonitoring(context, exchange); };
}

}  // namespace skiff
