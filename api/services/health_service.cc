#include <utility>

#include "api/rpc/server_context.h"
#include "api/services/services.h"
#include "skiff/proto/health.pb.h"

namespace skiff {
namespace {

namespace pb = grpc::health::v1;

// As in etcd, the only name is the empty one, for the whole server.
void Check(ServerContext& context, const Caller& caller, pb::HealthCheckRequest& request,
           Reply reply) {
  if (!request.service().empty()) return reply(absl::NotFoundError("unknown service"));
  context.engine->maintenance().Probe(
      caller, ReplyWith<pb::HealthCheckResponse>(std::move(reply), [](Revision, auto& message) {
        message.set_status(pb::HealthCheckResponse::SERVING);
      }));
}

void List(ServerContext& context, const Caller& caller, pb::HealthListRequest&, Reply reply) {
  context.engine->maintenance().Probe(
      caller, ReplyWith<pb::HealthListResponse>(std::move(reply), [](Revision, auto& message) {
        (*message.mutable_statuses())[""].set_status(pb::HealthCheckResponse::SERVING);
      }));
}

// The status never changes: when the server stops serving, it ends the stream.
class WatchHandler final : public StreamHandler {
 public:
  WatchHandler(ServerContext&, Stream& stream) : StreamHandler(stream) {}

  void OnMessage(std::string_view bytes) override {
    pb::HealthCheckRequest request;
    if (absl::Status parsed = Parse(bytes, request); !parsed.ok()) return stream().Finish(parsed);
    pb::HealthCheckResponse message;
    message.set_status(request.service().empty() ? pb::HealthCheckResponse::SERVING
                                                 : pb::HealthCheckResponse::SERVICE_UNKNOWN);
    stream().Write(message.SerializeAsString());
  }
};

}  // namespace

Methods HealthService() {
  return {
      Unary("/grpc.health.v1.Health/Check", Check),
      Unary("/grpc.health.v1.Health/List", List),
      Streaming<WatchHandler>("/grpc.health.v1.Health/Watch"),
  };
}

}  // namespace skiff
