#include "api/channel.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <google/protobuf/message_lite.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <sys/un.h>

#include <algorithm>

#include "api/url.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

using google::protobuf::MessageLite;

bool IsHost(const std::string& host) {
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == ':';
  });
}

// gRPC reads its target as a URI, in which "%", "?" and "#" have meanings.
std::string EscapePath(absl::string_view path) {
  std::string escaped;
  for (const unsigned char byte : path) {
    absl::StrAppend(&escaped, "%", absl::Hex(byte, absl::kZeroPad2));
  }
  return escaped;
}

// gRPC's name for `endpoint`. It would take a mistyped one for a host, and try port 443.
absl::StatusOr<std::string> Target(const std::string& endpoint) {
  const auto refuse = [&](const char* problem) {
    return absl::InvalidArgumentError(absl::StrCat("the endpoint \"", endpoint, "\" ", problem));
  };
  absl::string_view rest = endpoint;
  if (absl::ConsumePrefix(&rest, "unix://")) {
    if (rest.empty()) return refuse("has no path");
    if (rest.size() >= sizeof(sockaddr_un::sun_path)) return refuse("is too long for a socket");
    return "unix:" + EscapePath(rest);
  }
  if (endpoint.starts_with("https://") || endpoint.starts_with("unixs://")) {
    return refuse("needs TLS, which is not supported");
  }
  if (endpoint.find(',') != std::string::npos) return refuse("is a list; give just one");
  const bool has_scheme = endpoint.find("://") != std::string::npos;
  SKIFF_ASSIGN(Url url, Url::Parse(has_scheme ? endpoint : "http://" + endpoint));
  if (!IsHost(url.host)) return refuse("needs a host name or an IP address");
  if (url.port == 0) return refuse("needs a port other than 0");
  return "dns:///" + url.ToString().substr(std::string_view("http://").size());
}

}  // namespace

absl::StatusOr<Channel> Channel::Open(const std::string& endpoint) {
  SKIFF_ASSIGN(const std::string target, Target(endpoint));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // gRPC would send even a loopback connection through $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  if (target.starts_with("unix:")) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  return Channel(endpoint,
                 grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments));
}

absl::Status Channel::CheckEndpoint(const std::string& endpoint) {
  return Target(endpoint).status();
}

absl::Status Channel::Call(const std::string& method, const MessageLite& request,
                           MessageLite& response, std::chrono::milliseconds timeout) const {
  grpc::ClientContext context;
  context.set_deadline(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                    gpr_time_from_millis(timeout.count(), GPR_TIMESPAN)));
  // A queue for each call lets the calling thread do the work, with no thread of ours.
  grpc::CompletionQueue queue;
  grpc::TemplatedGenericStub<MessageLite, MessageLite> stub(channel_);
  const auto call = stub.PrepareUnaryCall(&context, method, request, &queue);
  grpc::Status status;
  call->StartCall();
  call->Finish(&response, &status, /*tag=*/&status);
  queue.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  bool has_reply = false;
  while (queue.Next(&tag, &ok)) has_reply = ok;

  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kDeadlineExceeded) {
    return {code, absl::StrCat("no answer from ", endpoint_, " within ", timeout.count(), " ms")};
  }
  if (code == absl::StatusCode::kUnavailable) {
    return {code, absl::StrCat(endpoint_, " is unavailable: ", status.error_message())};
  }
  if (status.ok() && !has_reply) {
    return absl::InternalError(absl::StrCat("cannot read the reply from ", endpoint_));
  }
  return {code, status.error_message()};
}

}  // namespace skiff
