#include "api/rpc/method_metrics.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <skiff/error.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "api/wire/errors.h"

namespace skiff {
namespace {

const char* TypeOf(const std::string& service, const std::string& name) {
  const google::protobuf::MethodDescriptor* method =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(service + "." + name);
  // Only the older name of the reflection service has no descriptor.
  if (method == nullptr || method->client_streaming()) return "bidi_stream";
  return method->server_streaming() ? "server_stream" : "unary";
}

}  // namespace

MethodMetrics::MethodMetrics(const Method& method, const Options& options)
    : service(method.path.substr(1, method.path.rfind('/') - 1)),
      name(method.path.substr(method.path.rfind('/') + 1)),
      type(TypeOf(service, name)),
      options_(options),
      is_stream_(method.stream != nullptr),
      starts_with_key_(service == "etcdserverpb.KV" &&
                       (name == "Range" || name == "Put" || name == "DeleteRange")) {}

void CallMetrics::OnReceived(std::string_view message) {
  method_.received_messages.Add();
  method_.received_bytes.Add(std::ssize(message));
  request_bytes_ += std::ssize(message);
  if (method_.starts_with_key_) KeepKey(message);
}

void CallMetrics::OnSent(int64_t bytes) {
  method_.sent_messages.Add();
  method_.sent_bytes.Add(bytes);
  reply_bytes_ += bytes;
}

void CallMetrics::End(const absl::Status& status) {
  if (std::exchange(has_ended_, true)) return;
  size_t code = 0;
  if (!status.ok()) {
    code = static_cast<size_t>(ToWire(status).code());
    const std::optional<Error> error = ErrorOf(status);
    if (error == Error::kTooManyRequests) method_.overloaded.Add();
    if (error == Error::kMachineIdOverflow) method_.machine_id_overflows.Add();
    if (error == Error::kMachineIdLost) method_.machine_ids_lost.Add();
  }
  method_.handled[code].Add();

  const Time::duration took = Time::now() - start_;
  if (method_.options_.latency_histogram) method_.durations.Add(took);
  if (method_.is_stream_ || took <= method_.options_.slow_request) return;
  method_.slow.Add();
  if (method_.slow_lines_.MayLog()) LogSlow(took, MethodMetrics::kCodeNames[code]);
}

void CallMetrics::KeepKey(std::string_view request) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(request.data()),
                                               static_cast<int>(request.size()));
  constexpr uint32_t kFirstFieldAsBytes = 1 << 3 | 2;
  if (!input.ExpectTag(kFirstFieldAsBytes) || !input.ReadVarintSizeAsInt(&key_bytes_) ||
      !input.ReadRaw(key_start_.data(), std::min<int>(key_bytes_, std::ssize(key_start_)))) {
    key_bytes_ = 0;
  }
}

void CallMetrics::LogSlow(Time::duration took, const char* code) const {
  std::string line = absl::StrCat("slow request: method=", method_.service, "/", method_.name,
                                  " took=", took / std::chrono::milliseconds(1), "ms code=", code,
                                  " request_bytes=", request_bytes_, " reply_bytes=", reply_bytes_);
  if (key_bytes_ > 0) {
    const bool is_cut = key_bytes_ > std::ssize(key_start_);
    const absl::string_view key(key_start_.data(), is_cut ? key_start_.size() : key_bytes_);
    absl::StrAppend(&line, " key=\"", absl::CHexEscape(key), is_cut ? "...\"" : "\"");
  }
  Log(method_.options_.node, LogLevel::kWarning, line);
}

}  // namespace skiff
