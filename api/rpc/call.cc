#include "api/rpc/call.h"

#include <skiff/error.h>

#include <utility>

#include "api/rpc/server_context.h"
#include "api/wire/errors.h"

namespace skiff {

void Call::Start() {
  metrics_.emplace(*method_.metrics);
  if (method_.unary) return Read();
  // Finish() releases the handler, so each call into the handler holds a reference of its own.
  const auto handler = handler_ = method_.stream(context_, *this);
  handler->OnStart();
}

void Call::OnMessage(std::string_view message) {
  if (is_finished_) return;
  metrics_->OnReceived(message);
  if (method_.unary) return RunUnary(message);
  const auto handler = handler_;
  handler->OnMessage(message);
}

void Call::OnHalfClose() {
  if (const auto handler = handler_) return handler->OnHalfClose();
  Finish(EndedBeforeRequest());
}

void Call::OnWritten() {
  if (const auto handler = handler_) handler->OnWritten();
}

void Call::Drain() {
  if (handler_ != nullptr) Finish(MakeError(Error::kStopped));
}

void Call::RunUnary(std::string_view request) {
  // The method uses the ServerContext until it replies, even if the client has gone by then.
  executor_->Hold();
  method_.unary(
      context_, caller_, request,
      [executor = executor_, call = weak_from_this(),
       &memory = context_.engine->admission().memory()](absl::StatusOr<std::string> reply) mutable {
        // Charged here, so that the next scan cannot start before this one's reply counts.
        MemoryBudget::Charge charge = memory.Add(reply.ok() ? std::ssize(*reply) : 0);
        executor->Post([&executor = *executor, call = std::move(call), reply = std::move(reply),
                        charge = std::move(charge)]() mutable {
          executor.Release();
          const auto alive = call.lock();
          if (alive == nullptr) return;
          if (reply.ok()) alive->Write(std::move(*reply));
          alive->Finish(reply.status());
        });
      });
}

void Call::Write(OutgoingMessage message) {
  if (is_finished_) return;
  metrics_->OnSent(message.size_bytes());
  SendMessage(std::move(message));
}

void Call::Finish(absl::Status status) {
  if (std::exchange(is_finished_, true)) return;
  metrics_->End(status);
  handler_.reset();
  SendStatus(status.ok() ? status : ToWire(status));
}

}  // namespace skiff
