#include "api/grpc_transport.h"

#include <fcntl.h>
#include <grpc/grpc.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <skiff/server.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <latch>
#include <limits>
#include <system_error>
#include <utility>
#include <vector>

#include "api/backend.h"
#include "api/grpc_calls.h"
#include "api/grpc_loop.h"
#include "api/http2_pinger.h"
#include "api/serving.h"
#include "raftless/ticker.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

constexpr int64_t kLeastQuotaBytes = 256 << 20;

// gRPC takes the largest int for "never".
int Milliseconds(std::chrono::milliseconds time) {
  return static_cast<int>(std::min<int64_t>(time.count(), std::numeric_limits<int>::max()));
}

void ConfigureConnections(grpc::ServerBuilder& builder, const ServerOptions& options) {
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, Milliseconds(kGreetingPatience));
  // By default gRPC hangs up on clients that ping as often as etcd's do.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // As in etcd, a zero in either turns our own pings off.
  const bool pings =
      options.keepalive_interval.count() > 0 && options.keepalive_timeout.count() > 0;
  builder.AddChannelArgument(
      GRPC_ARG_KEEPALIVE_TIME_MS,
      Milliseconds(pings ? options.keepalive_interval : std::chrono::milliseconds::max()));
  if (pings)
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                               Milliseconds(options.keepalive_timeout));
  if (options.max_streams_per_connection > 0) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, options.max_streams_per_connection);
  }
}

void Configure(grpc::ServerBuilder& builder, const Backend& backend) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(
      std::min<int64_t>(backend.max_message_bytes(), std::numeric_limits<int>::max())));
  // A request is in memory before the meter sees it. Near this limit gRPC reads more slowly, and
  // past it resets calls.
  grpc::ResourceQuota backstop;
  builder.SetResourceQuota(backstop.Resize(
      std::max(2 * backend.engine->options().admission.memory_bytes, kLeastQuotaBytes)));
  // A connection that sends much gets short turns, so that it does not hold up the others.
  builder.AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 256 << 10);
  // Bookkeeping on every call, which nobody here reads.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

class Transport final : public GrpcTransport {
 public:
  Transport(const Methods& methods, const RelayedClients* clients) : services_(methods, clients) {}

  absl::Status Start(Backend& backend, const ServerOptions& options) {
    grpc::ServerBuilder builder;
    Configure(builder, backend);
    ConfigureConnections(builder, options);
    builder.RegisterService(services_.unary.get());
    builder.RegisterAsyncGenericService(&services_.generic);
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        grpc::InsecureServerCredentials());
    for (int i = 0; i < ServingThreads(); ++i) {
      auto loop = std::make_shared<GrpcLoop>(builder.AddCompletionQueue());
      shards_.push_back({loop, std::make_unique<GrpcCalls>(backend, services_, loop)});
    }
    server_ = builder.BuildAndStart();
    for (Shard& shard : shards_) shard.loop->Start();
    if (server_ == nullptr) return absl::InternalError("gRPC did not start");
    OnEveryLoop(&GrpcCalls::Accept);
    return StartProbing(backend.engine->running_clock());
  }

  ~Transport() override {
    ticker_.Stop();
    if (server_ != nullptr) ShutDown();
    for (Shard& shard : shards_) shard.loop->Stop();
    server_.reset();
    for (Shard& shard : shards_) shard.loop->Release();
  }

  void Adopt(Socket connection, std::string_view first_bytes) override {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
    const grpc::Slice slice(first_bytes.data(), first_bytes.size());
    if (!first_bytes.empty()) parameters.read_buffer = grpc::ByteBuffer(&slice, 1);
    parameters.fd = connection.Release();
    parameters.listener_fd = parameters.fd;  // Later releases insist on one, but never use it.
    services_.sockets.Add(parameters.fd);
    acceptor_->HandleNewConnection(&parameters);
  }

 private:
  struct Shard {
    std::shared_ptr<GrpcLoop> loop;
    std::unique_ptr<GrpcCalls> calls;
  };

  // Clients must be told to go away before their streams end. They would otherwise try again on the
  // same connection, where gRPC now answers Cancelled, and at that etcd's client gives up a watch.
  void ShutDown() {
    grpc::CompletionQueue queue;
    grpc_server_shutdown_and_notify(server_->c_server(), queue.cq(), /*tag=*/nullptr);
    OnEveryLoop(&GrpcCalls::Drain);
    // This returns only when every call has been deleted.
    server_->Shutdown(std::chrono::system_clock::now() + kStopGrace);
    grpc_completion_queue_next(queue.cq(), gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
  }

  // Keep-alives wait while gRPC is behind with its sockets or a loop is held up, so leases must
  // wait too. We find out by going the same way ourselves.
  absl::Status StartProbing(RunningClock& clock) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
      return absl::ResourceExhaustedError(std::generic_category().message(errno));
    }
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    Adopt(Socket(ends[1]), "");
    ticker_.Start([this, &clock, pinger = std::make_unique<Http2Pinger>(Socket(ends[0]))] {
      const RunningClock::Expectation round_trip = clock.Expect();
      pinger->Ping();
      OnEveryLoop(&GrpcCalls::ShedUnread);
      return RunningClock::kHeartbeat;
    });
    return absl::OkStatus();
  }

  void OnEveryLoop(void (GrpcCalls::*step)()) {
    const auto done = std::make_shared<std::latch>(std::ssize(shards_));
    for (Shard& shard : shards_) {
      shard.loop->Post([&shard, step, done] {
        (*shard.calls.*step)();
        done->count_down();
      });
    }
    done->wait();
  }

  GrpcServices services_;
  std::vector<Shard> shards_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
  Ticker ticker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcTransport>> GrpcTransport::Start(Backend& backend,
                                                                    const Methods& methods,
                                                                    const ServerOptions& options,
                                                                    const RelayedClients* clients) {
  auto transport = std::make_unique<Transport>(methods, clients);
  SKIFF_TRY(transport->Start(backend, options));
  return transport;
}

}  // namespace skiff
