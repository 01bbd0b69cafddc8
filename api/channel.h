#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>

namespace google::protobuf {
class MessageLite;
}
namespace grpc {
class Channel;
}

namespace skiff {

// A client's connection to one server. Methods are called by name, since the protos have no stubs.
// It connects on the first call, and again whenever it must. Any thread may call.
class Channel {
 public:
  // `endpoint` is HOST:PORT, http://HOST:PORT or unix://PATH. Anything else is kInvalidArgument.
  static absl::StatusOr<Channel> Open(const std::string& endpoint);

  // What Open() would say, without starting gRPC.
  static absl::Status CheckEndpoint(const std::string& endpoint);

  // Makes one unary call to `method`, such as "/etcdserverpb.KV/Range". A refusal keeps the
  // server's code and message. kUnavailable and kDeadlineExceeded also name the endpoint, and after
  // them the call may or may not have been applied.
  absl::Status Call(const std::string& method, const google::protobuf::MessageLite& request,
                    google::protobuf::MessageLite& response,
                    std::chrono::milliseconds timeout) const;

 private:
  Channel(std::string endpoint, std::shared_ptr<grpc::Channel> channel)
      : endpoint_(std::move(endpoint)), channel_(std::move(channel)) {}

  std::string endpoint_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace skiff
