#include <skiff/server.h>

#include <future>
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

// A unary method uses the backend until it replies, even if its HTTP client has gone. Destroying
// this waits for the replies.
class CallsUnderWay {
 public:
  CallsUnderWay() {
    const auto over = std::make_shared<std::promise<void>>();
    all_over_ = over->get_future();
    token_ = {nullptr, [over](void*) { over->set_value(); }};
  }

  ~CallsUnderWay() {
    token_.reset();
    all_over_.wait();
  }

  Methods Track(Methods methods) {
    for (Method& method : methods) {
      if (!method.unary) continue;
      method.unary = [this, call = std::move(method.unary)](Backend& backend, const Caller& caller,
                                                            std::string_view request, Reply reply) {
        call(backend, caller, request,
             [token = token_,
              reply = std::move(reply)](absl::StatusOr<std::string> outcome) mutable {
               std::exchange(reply, nullptr)(std::move(outcome));
               token.reset();
             });
      };
    }
    return methods;
  }

 private:
  std::shared_ptr<void> token_;
  std::future<void> all_over_;
};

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

    backend_.name = options_.name;
    backend_.client_urls = options_.advertise_urls.empty() ? urls_ : options_.advertise_urls;
    SKIFF_ASSIGN(backend_.membership, backend_.engine->members().StartTerm(ProposeMembership(
                                          options_.peer_urls, options_.cluster_token)));

    backend_.metrics = std::make_unique<Metrics>(backend_, options_);
    const Methods methods = backend_.metrics->Count(AllMethods());
    http_methods_ = http_calls_.Track(methods);
    client_routes_ = ClientRoutes(backend_, http_methods_, options_);
    metrics_routes_ = MetricsRoutes(backend_, options_);
    RelayedClients* clients = options_.tls.client_cert_auth ? &clients_ : nullptr;
    SKIFF_ASSIGN(grpc_, GrpcTransport::Start(backend_, methods, options_, clients));
    SKIFF_ASSIGN(reception_, Reception::Start(backend_, clients));
    return Accept(std::move(entrances));
  }

  const std::vector<std::string>& urls() const override { return urls_; }

 private:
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
  Methods http_methods_;
  HttpRoutes client_routes_;
  HttpRoutes metrics_routes_;
  CallsUnderWay http_calls_;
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
