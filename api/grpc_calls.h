// Connects gRPC's calls to our methods. A call owns itself, lives on one loop, and on arrival
// leaves another waiting in its place.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/service_type.h>

#include <memory>
#include <vector>

#include "api/cork.h"
#include "api/grpc_loop.h"
#include "api/method.h"
#include "api/unsent_replies.h"

namespace skiff {

class RelayedClients;

// Unary methods are registered, which has gRPC deliver a call together with its request. Every
// other path goes to the generic service.
class GrpcServices {
 public:
  class UnaryService final : public grpc::Service {
   public:
    explicit UnaryService(const Methods& methods);
    using Service::RequestAsyncUnary;
  };

  GrpcServices(const Methods& all, const RelayedClients* clients);

  const RelayedClients* const clients;  // Null unless certificates name users.
  SocketsByPort sockets;
  Methods unary_methods;
  Methods stream_methods;
  std::unique_ptr<UnaryService> unary;
  grpc::AsyncGenericService generic;
};

// The calls of one loop, for that loop's thread alone.
class GrpcCalls {
 public:
  GrpcCalls(Backend& backend, GrpcServices& services, std::shared_ptr<GrpcLoop> loop)
      : backend_(backend), services_(services), loop_(std::move(loop)) {}

  void Accept();
  void ShedUnread();
  // Ends the open streams, and refuses further calls, with kStopped.
  void Drain();

 private:
  class UnaryCall;
  class StreamCall;

  // Unary calls move in groups: all that have arrived are started, and then all that have their
  // answers are sent. Taking each from end to end costs twice as much, since gRPC's code and
  // RocksDB's then keep driving each other out of the processor's caches.
  void Enlist(std::vector<UnaryCall*>& group, UnaryCall* call);
  void MoveGroups();

  Backend& backend_;
  GrpcServices& services_;
  const std::shared_ptr<GrpcLoop> loop_;
  absl::flat_hash_set<StreamCall*> streams_;
  std::vector<UnaryCall*> arrived_;
  std::vector<UnaryCall*> answered_;
  bool will_move_ = false;
  UnsentReplies unsent_;
  bool draining_ = false;
};

}  // namespace skiff
