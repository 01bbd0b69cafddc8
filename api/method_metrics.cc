#include "api/method_metrics.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <skiff/error.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "api/errors.h"
#include "raftless/log.h"

namespace skiff {
namespace {

using std::chrono::steady_clock;

const char* TypeOf(const std::string& service, const std::string& name) {
  const google::protobuf::MethodDescriptor* method =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(service + "." + name);
  // Only the older name of the reflection service has no descriptor.
  if (method == nullptr || method->client_streaming()) return "bidi_stream";
  return method->server_streaming() ? "server_stream" : "unary";
}

}  // namespace

// The start of a request's key, which is all of a request that is ever logged.
class MethodMetrics::KeyExcerpt {
 public:
  // Takes field 1, if the request starts with it.
  explicit KeyExcerpt(std::string_view request) {
    google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(request.data()),
                                                 static_cast<int>(request.size()));
    constexpr uint32_t kFirstFieldAsBytes = 1 << 3 | 2;
    if (!input.ExpectTag(kFirstFieldAsBytes) || !input.ReadVarintSizeAsInt(&key_bytes_) ||
        !input.ReadRaw(start_.data(), size())) {
      key_bytes_ = 0;
    }
  }

  std::string ForLog() const {
    if (key_bytes_ == 0) return "";
    return absl::StrCat(" key=\"", absl::CHexEscape(absl::string_view(start_.data(), size())),
                        key_bytes_ > size() ? "...\"" : "\"");
  }

 private:
  static constexpr int kMaxBytes = 96;

  int size() const { return std::min(key_bytes_, kMaxBytes); }

  std::array<char, kMaxBytes> start_{};
  int key_bytes_ = 0;
};

class MethodMetrics::CountedStream final : public Stream {
 public:
  CountedStream(MethodMetrics& metrics, Stream& stream) : metrics_(metrics), stream_(stream) {
    metrics_.started.Add();
  }
  ~CountedStream() override { End(absl::CancelledError()); }

  const Caller& caller() const override { return stream_.caller(); }
  std::shared_ptr<Executor> executor() const override { return stream_.executor(); }
  void Read() override { stream_.Read(); }

  void Write(Outgoing message, Next next) override {
    metrics_.sent_.Add();
    metrics_.sent_bytes.Add(message.size_bytes());
    stream_.Write(std::move(message), next);
  }

  void Finish(absl::Status status) override {
    End(status);
    stream_.Finish(std::move(status));
  }

 private:
  void End(const absl::Status& status) {
    if (!std::exchange(ended_, true)) metrics_.End(status, steady_clock::now() - start_);
  }

  MethodMetrics& metrics_;
  Stream& stream_;
  const Instant start_ = steady_clock::now();
  bool ended_ = false;
};

class MethodMetrics::CountedHandler final : public StreamHandler {
 public:
  CountedHandler(MethodMetrics& metrics, Stream& stream, std::shared_ptr<StreamHandler> handler)
      : StreamHandler(stream), metrics_(metrics), handler_(std::move(handler)) {}

  void OnStart() override { handler_->OnStart(); }
  void OnMessage(std::string_view message) override {
    metrics_.received_.Add();
    metrics_.received_bytes.Add(std::ssize(message));
    handler_->OnMessage(message);
  }
  void OnHalfClose() override { handler_->OnHalfClose(); }
  void OnWritten() override { handler_->OnWritten(); }

 private:
  MethodMetrics& metrics_;
  const std::shared_ptr<StreamHandler> handler_;
};

MethodMetrics::MethodMetrics(Method& method, const Options& options)
    : service(method.path.substr(1, method.path.rfind('/') - 1)),
      name(method.path.substr(method.path.rfind('/') + 1)),
      type(TypeOf(service, name)),
      options_(options),
      is_stream_(method.stream != nullptr),
      starts_with_key_(service == "etcdserverpb.KV" &&
                       (name == "Range" || name == "Put" || name == "DeleteRange")) {
  if (is_stream_) {
    method.stream = [this, start = std::move(method.stream)](Backend& backend, Stream& stream) {
      auto counted = std::make_unique<CountedStream>(*this, stream);
      std::shared_ptr<StreamHandler> handler = start(backend, *counted);
      handler->Own(std::move(counted));
      return std::make_shared<CountedHandler>(*this, stream, std::move(handler));
    };
  } else {
    method.unary = [this, handle = std::move(method.unary)](Backend& backend, const Caller& caller,
                                                            std::string_view request, Reply reply) {
      handle(backend, caller, request, StartUnary(request, std::move(reply)));
    };
  }
}

Reply MethodMetrics::StartUnary(std::string_view request, Reply reply) {
  started.Add();
  received_bytes.Add(std::ssize(request));
  return [this, start = steady_clock::now(), key = KeyExcerpt(starts_with_key_ ? request : ""),
          request_bytes = request.size(),
          reply = std::move(reply)](absl::StatusOr<std::string> outcome) mutable {
    const Instant now = steady_clock::now();
    const int64_t reply_bytes = outcome.ok() ? std::ssize(*outcome) : 0;
    sent_bytes.Add(reply_bytes);
    const char* const code = End(outcome.status(), now - start);
    if (now - start > options_.slow_request) {
      slow.Add();
      if (MayLog(now)) {
        Log(options_.node, LogLevel::kWarning,
            absl::StrCat("slow request: method=", service, "/", name,
                         " took=", (now - start) / std::chrono::milliseconds(1), "ms code=", code,
                         " request_bytes=", request_bytes, " reply_bytes=", reply_bytes,
                         key.ForLog()));
      }
    }
    reply(std::move(outcome));  // Last, since the server may then be gone.
  };
}

const char* MethodMetrics::End(const absl::Status& status, std::chrono::nanoseconds took) {
  size_t code = 0;
  if (!status.ok()) {
    code = static_cast<size_t>(ToWire(status).code());
    const std::optional<Error> error = ErrorOf(status);
    if (error == Error::kTooManyRequests) overloaded.Add();
    if (error == Error::kMachineIdOverflow) machine_id_overflows.Add();
    if (error == Error::kMachineIdLost) machine_ids_lost.Add();
  }
  handled[code].Add();
  if (options_.latency_histogram) durations.Add(took);
  return kCodeNames[code];
}

// One stall makes thousands of calls slow, and the committer must not spend its time on their
// lines.
bool MethodMetrics::MayLog(Instant now) {
  Instant quiet_until = quiet_until_;
  return now >= quiet_until &&
         quiet_until_.compare_exchange_strong(quiet_until, now + std::chrono::seconds(1));
}

}  // namespace skiff
