// The API as JSON over HTTP. It calls the same methods as gRPC does.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "api/http/http.h"
#include "api/rpc/method.h"
#include "raftless/util/thread_pool.h"

namespace skiff {

// Any thread may call.
class Gateway {
 public:
  static bool Owns(std::string_view path);

  Gateway(ServerContext& context, const Methods& methods);

  // For a request whose path it Owns().
  std::shared_ptr<HttpHandler> Serve(HttpExchange& exchange);

 private:
  ServerContext& context_;
  std::map<std::string, Method, std::less<>> methods_;  // By route.
  const std::shared_ptr<ThreadPool> encoder_ = std::make_shared<ThreadPool>("skiff-json", 1);
};

}  // namespace skiff
