#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "api/grpc/message_reader.h"
#include "api/http2/http2_stream.h"
#include "api/rpc/call.h"

namespace skiff {

// One gRPC call on an HTTP/2 stream: its messages, its deadline and its status.
class GrpcCall final : public Call, public Http2Handler {
 public:
  GrpcCall(ServerContext& context, const Method& method, Caller caller, Http2Stream& stream,
           bool may_be_compressed);

  void Start(std::optional<std::chrono::nanoseconds> timeout, std::string_view user_agent);
  // Whether the stream has been given the call's status, and so all that the call will send.
  bool has_sent_status() const { return is_finished() && !pending_status_; }

 private:
  void Read() override;
  void SendMessage(OutgoingMessage message) override;
  void SendPiece(std::string piece) override;
  void SendStatus(absl::Status status) override;

  void OnData(std::string_view bytes) override;
  void OnEndOfRequest() override;
  void OnScheduled() override;
  void OnSent() override;
  void OnTooSlow() override;
  void OnDrain() override { Drain(); }

  // Arranges for OnScheduled() if a Read() can be answered, and otherwise asks the client for more.
  void Advance();
  // Tells the stream how much memory the request takes. False if that is too much.
  bool UpdateBuffered();
  void SendData(std::string prefix, OutgoingMessage data);
  // Ends the call now. Trailers may not follow a message that was cut short, so if bytes are unsent
  // the stream is reset instead.
  void Abort(absl::Status status, Http2Stream::ResetCode code);
  void SendPendingStatus();

  Http2Stream& stream_;
  MessageReader reader_;
  bool is_reading_ = false;
  bool is_scheduled_ = false;
  bool has_read_ = false;
  bool request_has_ended_ = false;

  bool has_sent_headers_ = false;
  bool owes_on_written_ = false;
  std::optional<absl::Status> pending_status_;  // It waits for the unsent bytes.
  std::optional<EventLoop::Timer> deadline_;
};

}  // namespace skiff
