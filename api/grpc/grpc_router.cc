#include "api/grpc/grpc_router.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "api/grpc/grpc_call.h"
#include "api/grpc/grpc_headers.h"
#include "api/rpc/call_metadata.h"
#include "api/rpc/server_context.h"
#include "api/wire/errors.h"
#include "raftless/admission/caller_log.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

std::string Excerpt(std::string_view text) { return std::string(text.substr(0, 200)); }

std::string Quoted(std::string_view text) { return "\"" + absl::CHexEscape(Excerpt(text)) + "\""; }

absl::StatusOr<Caller> CallerOf(const Http2Request& request,
                                const std::shared_ptr<const Credentials>& certificate) {
  SKIFF_ASSIGN(Caller caller,
               CallerFromMetadata([&request](std::string_view key) { return request.Find(key); }));
  // A JSON proxy shows its own certificate, which says nothing of its clients.
  if (!caller.credentials && certificate && !request.Find("grpcgateway-accept")) {
    caller.credentials = certificate;
  }
  return caller;
}

absl::StatusOr<bool> MayBeCompressed(const Http2Request& request) {
  const std::string_view encoding = request.Find("grpc-encoding").value_or("");
  if (encoding.empty() || encoding == "identity") return false;
  if (encoding == "gzip" || encoding == "deflate") return true;
  return absl::UnimplementedError("grpc: Decompressor is not installed for grpc-encoding " +
                                  Quoted(encoding));
}

}  // namespace

GrpcRouter::GrpcRouter(ServerContext& context, const Methods& methods) : context_(context) {
  for (const Method& method : methods) methods_.emplace(method.path, &method);
}

absl::StatusOr<const Method*> GrpcRouter::FindMethod(std::string_view path) const {
  if (const auto found = methods_.find(path); found != methods_.end()) return found->second;
  const size_t slash = path.rfind('/');
  if (!path.starts_with('/') || slash == 0) {
    return absl::UnimplementedError("malformed method name: " + Quoted(path));
  }
  const std::string service = Excerpt(path.substr(1, slash - 1));
  const bool is_served = std::ranges::any_of(methods_, [&](const auto& method) {
    return method.first.starts_with(path.substr(0, slash + 1));
  });
  return absl::UnimplementedError(is_served ? "unknown method " + Excerpt(path.substr(slash + 1)) +
                                                  " for service " + service
                                            : "unknown service " + service);
}

std::shared_ptr<Http2Handler> GrpcRouter::Route(
    Http2Stream& stream, const Http2Request& request,
    const std::shared_ptr<const Credentials>& certificate) const {
  const auto refuse = [&stream](const absl::Status& status, int http_status = 200) {
    SendTrailersOnly(stream, ToWire(status), http_status);
    return nullptr;
  };
  if (!IsGrpc(request)) {
    return refuse(absl::InvalidArgumentError("invalid gRPC request content-type " +
                                             Quoted(request.Find("content-type").value_or(""))),
                  415);
  }
  if (request.is_too_large) {
    const absl::Status too_large = absl::ResourceExhaustedError(
        absl::StrCat("the call's metadata is over ", Http2Request::kMaxHeaderBytes, " bytes"));
    const auto known = methods_.find(request.Find(":path").value_or(""));
    LogRefusal(context_.engine->repeat_filter(), {.account = stream.account()},
               known != methods_.end() ? known->first.substr(1) : "unknown", too_large,
               [] { return LogFields(); });
    return refuse(too_large);
  }
  std::optional<std::chrono::nanoseconds> timeout;
  if (const std::optional<std::string_view> text = request.Find("grpc-timeout")) {
    const absl::StatusOr<std::chrono::nanoseconds> parsed = ParseTimeout(*text);
    if (!parsed.ok()) return refuse(parsed.status(), 400);
    timeout = *parsed;
  }
  if (const std::string_view verb = request.Find(":method").value_or(""); verb != "POST") {
    return refuse(absl::InternalError("Received a HEADERS frame with :method " + Quoted(verb) +
                                      " which should be POST"),
                  405);
  }
  if (stream.is_draining()) return refuse(MakeError(Error::kStopped));

  const absl::StatusOr<const Method*> method = FindMethod(request.Find(":path").value_or(""));
  if (!method.ok()) return refuse(method.status());
  const absl::StatusOr<bool> may_be_compressed = MayBeCompressed(request);
  if (!may_be_compressed.ok()) return refuse(may_be_compressed.status());
  absl::StatusOr<Caller> caller = CallerOf(request, certificate);
  if (!caller.ok()) return refuse(caller.status());
  caller->account = stream.account();

  auto call = std::make_shared<GrpcCall>(context_, **method, *std::move(caller), stream,
                                         *may_be_compressed);
  call->Start(timeout, request.Find("user-agent").value_or(""));
  if (!call->has_sent_status()) return call;
  // The stream stays open until the client reads the refusal, which it may never do.
  stream.SetBufferedBytes(0);
  return nullptr;
}

}  // namespace skiff
