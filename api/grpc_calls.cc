#include "api/grpc_calls.h"

#include <absl/strings/escaping.h>
#include <grpc/grpc.h>
#include <grpcpp/support/async_unary_call.h>
#include <skiff/error.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "api/backend.h"
#include "api/call_metadata.h"
#include "api/errors.h"
#include "api/grpc_bytes.h"
#include "api/relay.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

// The first value of `key` in the call's metadata.
std::optional<absl::string_view> Metadata(const grpc::ServerContext& context, const char* key) {
  const auto [first, end] = context.client_metadata().equal_range(key);
  if (first == end) return std::nullopt;
  return absl::string_view(first->second.data(), first->second.size());
}

absl::StatusOr<Caller> CallerOf(const grpc::ServerContext& context, const RelayedClients* clients) {
  SKIFF_ASSIGN(Caller caller,
               CallerFromMetadata([&context](const char* key) { return Metadata(context, key); }));
  // A JSON proxy shows its own certificate, which says nothing of its clients.
  if (!caller.credentials && clients != nullptr && !Metadata(context, "grpcgateway-accept")) {
    caller.credentials = clients->Find(context.peer());
  }
  return caller;
}

// Unavailable makes a watcher reconnect, and tells a writer that the outcome is unknown.
UnsentReplies::Cancel CancelUnread(grpc::ServerContext& context) {
  return [&context] {
    grpc_call_cancel_with_status(context.c_call(), GRPC_STATUS_UNAVAILABLE,
                                 "the reply was left unread while memory was short", nullptr);
  };
}

}  // namespace

GrpcServices::UnaryService::UnaryService(const Methods& methods) {
  for (int index = 0; const Method& method : methods) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        method.path.c_str(), grpc::internal::RpcMethod::NORMAL_RPC, /*handler=*/nullptr));
    MarkMethodRaw(index++);
  }
}

GrpcServices::GrpcServices(const Methods& all, const RelayedClients* clients) : clients(clients) {
  for (const Method& method : all)
    (method.unary ? unary_methods : stream_methods).push_back(method);
  unary = std::make_unique<UnaryService>(unary_methods);
}

class GrpcCalls::UnaryCall final : private Tag {
 public:
  static void Await(GrpcCalls& calls, int index) {
    grpc::ServerCompletionQueue* queue = calls.loop_->queue();
    if (queue == nullptr) return;
    auto* call = new UnaryCall(calls, index);
    calls.services_.unary->RequestAsyncUnary(index, &call->context_, &call->request_,
                                             &call->writer_, queue, queue, static_cast<Tag*>(call));
  }

  int socket() const { return socket_; }

  void Start() {
    socket_ = calls_.services_.sockets.Find(context_.peer());
    if (calls_.draining_) return OnReply(MakeError(Error::kStopped));
    const absl::StatusOr<Caller> caller = CallerOf(context_, calls_.services_.clients);
    if (!caller.ok()) return OnReply(caller.status());
    calls_.services_.unary_methods[index_].unary(
        calls_.backend_, *caller, FlatBytes(request_).view(),
        [this](absl::StatusOr<std::string> reply) { OnReply(std::move(reply)); });
  }

  void Send() {
    if (!reply_.ok()) {
      return writer_.FinishWithError(ToGrpc(ToWire(reply_.status())), static_cast<Tag*>(this));
    }
    if (reply_->size() >= UnsentReplies::kLargeBytes) {
      unread_.emplace(calls_.unsent_, std::ssize(*reply_), CancelUnread(context_));
    }
    writer_.Finish(ToBuffer(*std::move(reply_)), grpc::Status::OK, static_cast<Tag*>(this));
  }

 private:
  UnaryCall(GrpcCalls& calls, int index) : calls_(calls), index_(index) {}

  // Runs twice: when the call arrives, and when its reply is out.
  void Complete(bool ok) override {
    if (!ok || std::exchange(arrived_, true)) return delete this;
    Await(calls_, index_);
    calls_.Enlist(calls_.arrived_, this);
  }

  // On any thread.
  void OnReply(absl::StatusOr<std::string> reply) {
    if (reply.ok()) unsent_ = calls_.backend_.engine->meter().memory().Add(std::ssize(*reply));
    reply_ = std::move(reply);
    if (calls_.loop_->IsCurrent()) return calls_.Enlist(calls_.answered_, this);
    // The server may be gone before Post() returns, so hold on to the loop.
    const std::shared_ptr<GrpcLoop> loop = calls_.loop_;
    loop->Post([this] { calls_.Enlist(calls_.answered_, this); });
  }

  GrpcCalls& calls_;
  const int index_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer_{&context_};
  int socket_ = SocketsByPort::kUnknown;
  absl::StatusOr<std::string> reply_;
  ByteBudget::Charge unsent_;
  std::optional<UnsentReplies::Handle> unread_;
  bool arrived_ = false;
};

class GrpcCalls::StreamCall final : public Stream {
 public:
  static void Await(GrpcCalls& calls) {
    grpc::ServerCompletionQueue* queue = calls.loop_->queue();
    if (queue == nullptr) return;
    auto* call = new StreamCall(calls);
    call->context_.AsyncNotifyWhenDone(call->done_.get());
    calls.services_.generic.RequestCall(&call->context_, &call->stream_, queue, queue,
                                        call->arrived_.get());
  }

  const Caller& caller() const override { return caller_; }
  std::shared_ptr<Executor> executor() const override { return calls_.loop_; }

  void Read() override {
    if (ended_) return;
    ++pending_;
    stream_.Read(&incoming_, read_.get());
  }

  void Write(Outgoing message, Next next) override {
    if (ended_) return;
    ++pending_;
    unsent_ = calls_.backend_.engine->meter().memory().Add(message.memory_bytes());
    if (message.size_bytes() >= static_cast<int64_t>(UnsentReplies::kLargeBytes)) {
      unread_.emplace(calls_.unsent_, message.size_bytes(), CancelUnread(context_));
    }
    grpc::WriteOptions options;
    // The first write carries the headers, and does not complete until they are out. If it were
    // held back, it would wait for a second write that waits for it.
    const bool is_held = std::exchange(headers_sent_, true) && next == Next::kFollows;
    if (is_held) options.set_buffer_hint();
    stream_.Write(ToBuffer(std::move(message)), options, is_held ? written_.get() : flushed_.get());
  }

  void Finish(absl::Status status) override {
    if (std::exchange(ended_, true)) return;
    handler_.reset();  // Whoever is running it holds it until they are through.
    status_ = std::move(status);
    if (unsent_ == nullptr) SendStatus();
  }

 private:
  explicit StreamCall(GrpcCalls& calls) : calls_(calls) {}

  void OnArrived(bool ok) {
    // A call that never arrives is never reported done.
    if (!ok) return delete this;
    Await(calls_);
    calls_.streams_.insert(this);
    if (absl::Status started = Start(); !started.ok()) Finish(std::move(started));
    Settle();
  }

  absl::Status Start() {
    if (calls_.draining_) return MakeError(Error::kStopped);
    const Methods& methods = calls_.services_.stream_methods;
    const auto method = std::ranges::find(methods, context_.method(), &Method::path);
    if (method == methods.end()) {
      return absl::UnimplementedError("unknown method " + absl::CHexEscape(context_.method()));
    }
    SKIFF_ASSIGN(caller_, CallerOf(context_, calls_.services_.clients));
    const auto handler = handler_ = method->stream(calls_.backend_, *this);
    handler->OnStart();
    return absl::OkStatus();
  }

  void OnRead(bool ok) {
    if (const auto handler = handler_) {
      ok ? handler->OnMessage(FlatBytes(incoming_).view()) : handler->OnHalfClose();
    }
    Settle();
  }

  // On a busy loop, this lets more messages gather, to share the next write to the socket.
  void OnFlushed(bool ok) {
    calls_.loop_->WhenIdle([this, ok] { OnWritten(ok); });
  }

  void OnWritten(bool ok) {
    unsent_.reset();
    unread_.reset();
    if (status_) {
      SendStatus();
    } else if (!ok) {
      Finish(absl::UnavailableError("the message could not be sent"));
    } else if (const auto handler = handler_) {
      handler->OnWritten();
    }
    Settle();
  }

  void SendStatus() {
    ++pending_;
    stream_.Finish(ToGrpc(ToWire(*status_)), finished_.get());
  }

  void OnFinished(bool) { Settle(); }

  void OnDone(bool) {
    ended_ = true;
    handler_.reset();
    Settle();
  }

  // Accounts for one completion.
  void Settle() {
    if (--pending_ > 0) return;
    calls_.streams_.erase(this);
    delete this;
  }

  GrpcCalls& calls_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Caller caller_;
  std::shared_ptr<StreamHandler> handler_;
  grpc::ByteBuffer incoming_;
  ByteBudget::Charge unsent_;  // Set while a write is under way.
  std::optional<UnsentReplies::Handle> unread_;
  std::optional<absl::Status> status_;
  bool headers_sent_ = false;
  bool ended_ = false;
  int pending_ = 2;  // Completions to come. At first, the arrival and the end.

  MethodTag<&StreamCall::OnArrived, StreamCall> arrived_{this};
  MethodTag<&StreamCall::OnRead, StreamCall> read_{this};
  MethodTag<&StreamCall::OnFlushed, StreamCall> flushed_{this};
  MethodTag<&StreamCall::OnWritten, StreamCall> written_{this};
  MethodTag<&StreamCall::OnFinished, StreamCall> finished_{this};
  MethodTag<&StreamCall::OnDone, StreamCall> done_{this};
};

void GrpcCalls::Enlist(std::vector<UnaryCall*>& group, UnaryCall* call) {
  group.push_back(call);
  if (!std::exchange(will_move_, true)) loop_->WhenIdle([this] { MoveGroups(); });
}

void GrpcCalls::MoveGroups() {
  for (UnaryCall* call : arrived_) call->Start();
  arrived_.clear();
  will_move_ = false;

  std::ranges::sort(answered_, {}, &UnaryCall::socket);
  for (auto call = answered_.begin(); call != answered_.end();) {
    const int socket = (*call)->socket();
    const auto end = std::ranges::upper_bound(answered_, socket, {}, &UnaryCall::socket);
    const Cork cork(end - call > 1 ? socket : SocketsByPort::kUnknown);
    for (; call != end; ++call) (*call)->Send();
  }
  answered_.clear();
}

void GrpcCalls::Accept() {
  for (int index = 0; index < std::ssize(services_.unary_methods); ++index) {
    UnaryCall::Await(*this, index);
  }
  StreamCall::Await(*this);
}

void GrpcCalls::ShedUnread() { unsent_.MaybeShed(backend_.engine->meter().memory()); }

void GrpcCalls::Drain() {
  draining_ = true;
  for (StreamCall* stream : streams_) stream->Finish(MakeError(Error::kStopped));
}

}  // namespace skiff
