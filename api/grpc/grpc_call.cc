#include "api/grpc/grpc_call.h"

#include <skiff/error.h>

#include <utility>

#include "api/grpc/grpc_headers.h"
#include "api/rpc/server_context.h"

namespace skiff {
namespace {

// A call is charged about its own size before its first message, so headers alone are not free.
constexpr int64_t kUnstartedCallBytes = 2 << 10;
constexpr int64_t kMaxOrdinaryTokenBytes = 1 << 10;

// A handler may go on writing until this much is unsent, so that small messages share a frame.
constexpr int64_t kWriteAheadBytes = 16 << 10;

int64_t TokenBytes(const Caller& caller) {
  return caller.credentials && caller.credentials->token ? std::ssize(*caller.credentials->token)
                                                         : 0;
}

}  // namespace

GrpcCall::GrpcCall(ServerContext& context, const Method& method, Caller caller, Http2Stream& stream,
                   bool may_be_compressed)
    : Call(context, method, std::move(caller), stream.loop().shared_from_this()),
      stream_(stream),
      reader_(context.max_message_bytes(), may_be_compressed) {
  stream.set_account(Call::caller().account);
}

void GrpcCall::Start(std::optional<std::chrono::nanoseconds> timeout, std::string_view user_agent) {
  if (timeout) {
    deadline_.emplace(stream_.loop(), EventLoop::Time::now() + *timeout, [this] {
      Abort(absl::DeadlineExceededError("context deadline exceeded"),
            Http2Stream::ResetCode::kCancel);
    });
  }
  Call::Start(user_agent);
}

void GrpcCall::Read() {
  is_reading_ = true;
  Advance();
}

void GrpcCall::OnData(std::string_view bytes) {
  if (is_finished()) return;
  reader_.Append(bytes);
  Advance();
}

void GrpcCall::OnEndOfRequest() {
  request_has_ended_ = true;
  Advance();
}

bool GrpcCall::UpdateBuffered() {
  // An ordinary token is part of a call's ordinary cost. A large one counts until the stream
  // closes.
  const int64_t token_bytes = TokenBytes(caller());
  return stream_.SetBufferedBytes(reader_.buffered_bytes() +
                                  (has_read_ || is_finished() ? 0 : kUnstartedCallBytes) +
                                  (token_bytes > kMaxOrdinaryTokenBytes ? token_bytes : 0));
}

void GrpcCall::Advance() {
  if (is_finished()) return;
  if (!UpdateBuffered()) return Finish(MakeError(Error::kTooManyRequests));
  if (!is_reading_ || is_scheduled_) return;
  const absl::StatusOr<int64_t> missing = reader_.MissingBytes();
  if (!missing.ok()) return Finish(missing.status());
  if (*missing > 0 && !request_has_ended_) return stream_.AllowInput(*missing);

  stream_.AllowInput(0);
  is_scheduled_ = true;
  // Inflating can take milliseconds, so a compressed message is never urgent.
  if (method().is_urgent && *missing == 0 && !reader_.next_is_compressed()) {
    Post([this] { OnScheduled(); });
  } else {
    stream_.Schedule();
  }
}

void GrpcCall::OnScheduled() {
  is_scheduled_ = false;
  is_reading_ = false;
  if (is_finished()) return;
  if (reader_.buffered_bytes() == 0) return OnHalfClose();
  if (reader_.MissingBytes().value_or(0) > 0) return Finish(absl::InternalError("unexpected EOF"));

  const absl::StatusOr<std::string> message = reader_.Take();
  if (!message.ok()) return Finish(message.status());
  has_read_ = true;
  UpdateBuffered();
  OnMessage(*message);
}

void GrpcCall::SendMessage(OutgoingMessage message) {
  if (!std::exchange(has_sent_headers_, true)) SendResponseHeaders(stream_);
  std::string prefix = MessageReader::Prefix(message.size_bytes() + message.source_bytes);
  SendData(std::move(prefix), std::move(message));
}

void GrpcCall::SendPiece(std::string piece) { SendData("", std::move(piece)); }

void GrpcCall::SendData(std::string prefix, OutgoingMessage data) {
  stream_.SendData(std::move(prefix), std::move(data));
  if (method().unary && !is_mid_message()) return;
  owes_on_written_ = stream_.unsent_bytes() >= kWriteAheadBytes;
  if (!owes_on_written_) Post([this] { OnWritten(); });
}

void GrpcCall::OnSent() {
  if (pending_status_) return SendPendingStatus();
  if (std::exchange(owes_on_written_, false)) OnWritten();
}

void GrpcCall::SendStatus(absl::Status status) {
  if (is_mid_message()) stream_.Reset(Http2Stream::ResetCode::kInternalError);
  reader_.Clear();
  UpdateBuffered();
  stream_.AllowInput(0);
  pending_status_ = std::move(status);
  if (stream_.unsent_bytes() == 0) SendPendingStatus();
}

void GrpcCall::SendPendingStatus() {
  const absl::Status status = *std::exchange(pending_status_, std::nullopt);
  has_sent_headers_ ? SendTrailers(stream_, status) : SendTrailersOnly(stream_, status);
}

// After this status or this reset, etcd's clients resume a watch, and take a write's outcome as
// unknown.
void GrpcCall::OnTooSlow() {
  const absl::Status status =
      absl::UnavailableError("the call was too slow while memory was short");
  OnRefused(status);
  Abort(status, Http2Stream::ResetCode::kInternalError);
}

void GrpcCall::Abort(absl::Status status, Http2Stream::ResetCode code) {
  if (stream_.unsent_bytes() > 0 || is_mid_message()) stream_.Reset(code);
  Finish(std::move(status));
}

}  // namespace skiff
