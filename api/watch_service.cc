#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <deque>
#include <utility>

#include "api/backend.h"
#include "api/errors.h"
#include "api/kv_wire.h"
#include "api/services.h"
#include "api/unsent_replies.h"
#include "skiff/proto/watch.pb.h"

namespace skiff {
namespace {

WatchRequest FromWire(pb::WatchCreateRequest& create) {
  WatchRequest request{.keys = TakeKeys(create),
                       .start_revision = Revision(create.start_revision()),
                       .prev_kv = create.prev_kv(),
                       .progress_notify = create.progress_notify()};
  for (const int filter : create.filters()) {
    if (filter == pb::WatchCreateRequest::NOPUT) request.no_put = true;
    if (filter == pb::WatchCreateRequest::NODELETE) request.no_delete = true;
  }
  return request;
}

// For a lack of rights, etcd gives the whole error as Go prints it, and clients match on that.
std::string CancelReason(const absl::Status& error) {
  const std::string text(ToWire(error).message());
  const auto as_in_go = [&](const char* code) {
    return absl::StrCat("rpc error: code = ", code, " desc = ", text);
  };
  if (IsError(error, Error::kPermissionDenied)) return as_in_go("PermissionDenied");
  if (IsError(error, Error::kInvalidToken)) return as_in_go("Unauthenticated");
  if (IsError(error, Error::kNoIdentity) || IsError(error, Error::kStaleToken)) {
    return as_in_go("InvalidArgument");
  }
  return text;
}

// All but the events.
pb::WatchResponse Envelope(const Backend& backend, const Notice& notice) {
  pb::WatchResponse message;
  backend.FillHeader(notice.revision, *message.mutable_header());
  message.set_watch_id(notice.watch);
  switch (notice.kind) {
    case Notice::Kind::kCreated:
      message.set_created(true);
      break;
    case Notice::Kind::kRefused:
      message.set_created(true);
      message.set_canceled(true);
      message.set_cancel_reason(CancelReason(notice.error));
      break;
    case Notice::Kind::kCanceled:
      message.set_canceled(true);
      break;
    case Notice::Kind::kCompacted:
      message.mutable_header()->clear_revision();
      message.set_canceled(true);
      message.set_compact_revision(notice.revision.value);
      break;
    case Notice::Kind::kEvents:
    case Notice::Kind::kProgress:
      break;
  }
  return message;
}

// The event as one element of a WatchResponse. Serialised messages merge when they are joined.
std::string EncodeEvent(const Event& event, bool with_prev_kv) {
  pb::WatchResponse message;
  mvccpb::Event& out = *message.add_events();
  if (event.type == Event::Type::kDelete) out.set_type(mvccpb::Event::DELETE);
  ToWire(event.kv, *out.mutable_kv());
  if (with_prev_kv && event.prev_kv) ToWire(*event.prev_kv, *out.mutable_prev_kv());
  return message.SerializeAsString();
}

constexpr int64_t kSmallBytes = UnsentReplies::kLargeBytes;

class WatchHandler final : public StreamHandler {
 public:
  WatchHandler(Backend& backend, Stream& stream) : StreamHandler(stream), backend_(backend) {}

  void OnStart() override {
    watches_ = backend_.engine->watches().Open([advance = Resume([this] { Advance(); })] {
      auto one_shot = advance;
      one_shot();
    });
    Advance();
  }

  void OnMessage(std::string_view bytes) override {
    pb::WatchRequest request;
    if (absl::Status parsed = Parse(bytes, request); !parsed.ok()) return stream().Finish(parsed);
    if (request.has_create_request()) return Create(*request.mutable_create_request());
    if (request.has_cancel_request()) watches_->Cancel(request.cancel_request().watch_id());
    if (request.has_progress_request()) watches_->RequestProgress();
    reading_ = false;
    Advance();
  }

  // The watches go on.
  void OnHalfClose() override {}

  void OnWritten() override {
    writing_ = false;
    Advance();
  }

 private:
  // The next request is not read meanwhile, since clients pair answers with requests by order.
  void Create(pb::WatchCreateRequest& create) {
    wants_fragments_.push_back(create.fragment());
    backend_.engine->watches().Create(Patient(stream().caller()), watches_, FromWire(create),
                                      create.watch_id(),
                                      Resume([this](const absl::StatusOr<Nothing>& created) {
                                        if (!created.ok()) return stream().Finish(created.status());
                                        reading_ = false;
                                        Advance();
                                      }));
  }

  void Advance() {
    if (!writing_) {
      if (absl::Status status = WriteNext(); !status.ok()) return stream().Finish(status);
    }
    // Even a request for nothing gets an answer, so a client that does not read may not ask.
    if (!reading_ && !watches_->is_full()) {
      reading_ = true;
      stream().Read();
    }
  }

  // After a small message, look one ahead, to tell the transport whether another follows.
  bool NeedsMore() const {
    return ready_.empty() || (ready_.size() == 1 && std::ssize(ready_.front()) < kSmallBytes);
  }

  absl::Status WriteNext() {
    while (NeedsMore()) {
      if (!held_) {
        SKIFF_ASSIGN(held_, watches_->Take());
      }
      if (!held_ || MaybeWaitForMemory()) break;
      Encode(*std::exchange(held_, std::nullopt));
    }
    if (NeedsMore() && !held_) MaybeCatchUp();
    if (ready_.empty()) return absl::OkStatus();

    std::string message = std::move(ready_.front());
    ready_.pop_front();
    writing_ = true;
    stream().Write(std::move(message),
                   ready_.empty() ? Stream::Next::kUnknown : Stream::Next::kFollows);
    return absl::OkStatus();
  }

  // An event is shared until it is encoded. Then each of its watchers, who may not be reading, has
  // a copy.
  bool MaybeWaitForMemory() {
    if (waiting_) return true;
    if (held_->size_bytes < kSmallBytes || !backend_.engine->meter().memory().is_half_used()) {
      return false;
    }
    waiting_ = true;
    backend_.engine->meter().Admit(Lane::kScans, Patient(stream().caller()),
                                   Resume([this](const absl::StatusOr<Meter::Permit>& permit) {
                                     if (!permit.ok()) return stream().Finish(permit.status());
                                     waiting_ = false;
                                     Advance();
                                   }));
    return true;
  }

  void MaybeCatchUp() {
    if (catching_up_ || !watches_->is_behind()) return;
    catching_up_ = true;
    backend_.engine->watches().CatchUp(stream().caller(), watches_,
                                       Resume([this](const absl::StatusOr<Nothing>& step) {
                                         if (!step.ok()) return stream().Finish(step.status());
                                         catching_up_ = false;
                                         Advance();
                                       }));
  }

  void Encode(const Notice& notice) {
    if (notice.kind == Notice::Kind::kCreated || notice.kind == Notice::Kind::kRefused) {
      if (notice.kind == Notice::Kind::kCreated && wants_fragments_.front()) {
        fragmented_.insert(notice.watch);
      }
      wants_fragments_.pop_front();
    } else if (notice.kind == Notice::Kind::kCanceled) {
      fragmented_.erase(notice.watch);
    }

    const std::string envelope = Envelope(backend_, notice).SerializeAsString();
    const bool may_cut = fragmented_.contains(notice.watch);
    std::string message = envelope;
    for (const SharedEvent& event : notice.events) {
      const std::string encoded = EncodeEvent(*event, notice.prev_kv);
      if (may_cut && message.size() > envelope.size() &&
          std::ssize(message) + std::ssize(encoded) >= backend_.max_message_bytes()) {
        pb::WatchResponse more_follows;
        more_follows.set_fragment(true);
        more_follows.AppendToString(&message);
        ready_.push_back(std::exchange(message, envelope));
      }
      message += encoded;
    }
    ready_.push_back(std::move(message));
  }

  Backend& backend_;
  Watches::Stream watches_;
  std::optional<Notice> held_;  // Taken, but not yet encoded.
  std::deque<std::string> ready_;
  std::deque<bool> wants_fragments_;  // For each creation that has yet to be answered.
  absl::flat_hash_set<WatchId> fragmented_;
  bool reading_ = false;  // Or no longer able to.
  bool writing_ = false;
  bool catching_up_ = false;
  bool waiting_ = false;  // For memory.
};

}  // namespace

Methods WatchService() { return {Streaming<WatchHandler>("/etcdserverpb.Watch/Watch")}; }

}  // namespace skiff
