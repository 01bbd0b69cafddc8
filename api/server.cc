#include <skiff/server.h>

#include <utility>

#include "api/acceptor.h"
#include "api/backend.h"
#include "api/entrances.h"
#include "api/grpc_transport.h"
#include "api/http_routes.h"
#include "api/reception.h"
#include "api/services.h"
#include "raftless/local_node.h"
#include "raftless/log.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

class RunningServer final : public Server {
 public:
  explicit RunningServer(ServerOptions options) : options_(std::move(options)) {}

  ~RunningServer() override {
    acceptor_.reset();
    if (reception_ != nullptr) reception_->Drain();
  }

  absl::Status Serve(Node& node) {
    backend_.engine = LocalNode::EngineOf(node);
    for (const std::string& url : options_.advertise_urls) SKIFF_TRY(Url::Parse(url));
    for (const std::string& url : options_.peer_urls) SKIFF_TRY(Url::Parse(url));
    SKIFF_ASSIGN(Entrances entrances, Entrances::Open(options_, backend_.engine->options()));
    urls_ = entrances.ClientUrls();
    MaybeWarnOfExposure(entrances);

    backend_.name = options_.name;
    backend_.client_urls = options_.advertise_urls.empty() ? urls_ : options_.advertise_urls;
    SKIFF_ASSIGN(backend_.membership, backend_.engine->members().StartTerm(ProposeMembership(
                                          options_.peer_urls, options_.cluster_token)));

    backend_.metrics = std::make_unique<Metrics>(backend_, options_);
    methods_ = backend_.metrics->Count(AllMethods());
    client_routes_ = ClientRoutes(backend_, methods_, options_);
    metrics_routes_ = MetricsRoutes(backend_, options_);
    RelayedClients* clients = options_.tls.client_cert_auth ? &clients_ : nullptr;
    SKIFF_ASSIGN(grpc_, GrpcTransport::Start(backend_, methods_, options_, clients));
    SKIFF_ASSIGN(reception_, Reception::Start(backend_, clients));
    return Accept(std::move(entrances));
  }

  const std::vector<std::string>& urls() const override { return urls_; }

 private:
  void MaybeWarnOfExposure(const Entrances& entrances) const {
    if (backend_.engine->gate().is_auth_enabled()) return;
    for (const std::string& url : entrances.ExposedUrls()) {
      Log(backend_.engine->options(), LogLevel::kWarning,
          url + " has neither TLS nor auth: whoever can reach it can read and change every key");
    }
  }

  Protocols ProtocolsFor(Entrances::Purpose purpose) const {
    if (purpose == Entrances::Purpose::kMetrics) return {.http = &metrics_routes_};
    if (purpose == Entrances::Purpose::kHttpClients) return {.http = &client_routes_};
    return {.grpc = grpc_.get(),
            .http = options_.listen_http_urls.empty() ? &client_routes_ : nullptr};
  }

  absl::Status Accept(Entrances entrances) {
    std::vector<std::pair<Protocols, TlsFiles*>> served;
    served.reserve(entrances.listeners.size());
    for (size_t i = 0; i < entrances.listeners.size(); ++i) {
      served.emplace_back(ProtocolsFor(entrances.purposes[i]),
                          entrances.listeners[i].url.is_secure() ? entrances.tls.get() : nullptr);
    }
    tls_ = std::move(entrances.tls);
    const auto admit = [this, served](size_t listener, Socket connection) {
      const auto& [protocols, tls] = served[listener];
      reception_->Admit(std::move(connection), protocols,
                        tls != nullptr ? tls->Current() : nullptr);
    };
    SKIFF_ASSIGN(acceptor_, Acceptor::Start(std::move(entrances.listeners), admit));
    return absl::OkStatus();
  }

  // They stop from the bottom up.
  const ServerOptions options_;
  std::vector<std::string> urls_;
  Backend backend_;
  Methods methods_;
  HttpRoutes client_routes_;
  HttpRoutes metrics_routes_;
  RelayedClients clients_;
  std::unique_ptr<Reception> reception_;
  std::unique_ptr<GrpcTransport> grpc_;
  std::unique_ptr<TlsFiles> tls_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Node& node, const ServerOptions& options) {
  auto server = std::make_unique<RunningServer>(options);
  SKIFF_TRY(server->Serve(node));
  return server;
}

}  // namespace skiff
