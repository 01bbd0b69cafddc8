#include <skiff/server.h>

#include <utility>

#include "api/acceptor.h"
#include "api/backend.h"
#include "api/grpc_transport.h"
#include "api/listener.h"
#include "api/services.h"
#include "raftless/local_node.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

absl::StatusOr<std::vector<Listener>> OpenListeners(const std::vector<std::string>& urls) {
  if (urls.empty()) return absl::InvalidArgumentError("there is no URL to listen on");
  std::vector<Listener> listeners;
  for (const std::string& text : urls) {
    SKIFF_ASSIGN(Url url, Url::Parse(text));
    if (url.scheme != "http") {
      return absl::InvalidArgumentError("cannot listen on " + text + ": only http is supported");
    }
    SKIFF_ASSIGN(Listener listener, Listener::Open(std::move(url)));
    listeners.push_back(std::move(listener));
  }
  return listeners;
}

class RunningServer final : public Server {
 public:
  absl::Status Serve(Node& node, const ServerOptions& options) {
    for (const std::string& url : options.advertise_urls) SKIFF_TRY(Url::Parse(url));
    SKIFF_ASSIGN(std::vector<Listener> listeners, OpenListeners(options.listen_urls));
    for (const Listener& listener : listeners) urls_.push_back(listener.url.ToString());

    backend_.engine = LocalNode::EngineOf(node);
    backend_.name = options.name;
    backend_.client_urls = options.advertise_urls.empty() ? urls_ : options.advertise_urls;
    SKIFF_ASSIGN(backend_.membership, backend_.engine->members().StartTerm(ProposeMembership(
                                          {"http://localhost:2380"}, "etcd-cluster")));

    SKIFF_ASSIGN(grpc_, GrpcTransport::Start(backend_, AllMethods()));
    SKIFF_ASSIGN(acceptor_, Acceptor::Start(std::move(listeners),
                                            [this](const Listener& listener, Socket connection) {
                                              grpc_->Adopt(listener.socket, std::move(connection));
                                            }));
    return absl::OkStatus();
  }

  const std::vector<std::string>& urls() const override { return urls_; }

 private:
  // They stop from the bottom up.
  std::vector<std::string> urls_;
  Backend backend_;
  std::unique_ptr<GrpcTransport> grpc_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Node& node, const ServerOptions& options) {
  auto server = std::make_unique<RunningServer>();
  SKIFF_TRY(server->Serve(node, options));
  return server;
}

}  // namespace skiff
