// gRPC on HTTP/2, as gRPC's doc/PROTOCOL-HTTP2.md describes it. The router checks a stream's
// headers and finds its method; a GrpcCall then carries the messages. Where that document leaves a
// choice, this folder answers as etcd's server does.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string_view>

#include "api/http2/http2_stream.h"
#include "api/rpc/method.h"

namespace skiff {

// Any thread may call.
class GrpcRouter {
 public:
  // Both must outlive the router and its calls.
  GrpcRouter(ServerContext& context, const Methods& methods);

  // Starts the call, or refuses it and gives null. A call that has no token acts with
  // `certificate`, which may be null.
  std::shared_ptr<Http2Handler> Route(Http2Stream& stream, const Http2Request& request,
                                      const std::shared_ptr<const Credentials>& certificate) const;

 private:
  absl::StatusOr<const Method*> FindMethod(std::string_view path) const;

  ServerContext& context_;
  absl::flat_hash_map<std::string_view, const Method*> methods_;  // By path.
};

}  // namespace skiff
