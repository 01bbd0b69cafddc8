// skiff.v1.History.

#include <absl/strings/str_cat.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "api/rpc/server_context.h"
#include "api/services/kv_conversion.h"
#include "api/services/services.h"
#include "raftless/requests/history_requests.h"
#include "skiff/proto/skiff_history.pb.h"
#include "store/base/coding.h"

namespace skiff {
namespace {

using std::chrono::milliseconds;

constexpr int kMaxKeysInMessage = 4096;
// A revert holds memory while it waits for its next message, so it does not wait long.
constexpr std::chrono::seconds kMaxPause{30};

std::optional<Moment> FromWire(const v1::Moment& moment) {
  if (moment.has_revision()) return Revision(moment.revision());
  if (moment.has_time()) return Timestamp(milliseconds(moment.time()));
  if (moment.has_ago_ms()) return milliseconds(moment.ago_ms());
  return std::nullopt;
}

int64_t ToWire(std::optional<Timestamp> time) {
  return time.value_or(Timestamp()).time_since_epoch().count();
}

void ToWire(Change& change, v1::Change& message) {
  mvccpb::KeyValue& kv = *message.mutable_kv();
  kv.set_key(std::move(change.kv.key));
  kv.set_value(std::move(change.kv.value));
  kv.set_create_revision(change.kv.create_revision.value);
  kv.set_mod_revision(change.kv.mod_revision.value);
  kv.set_version(change.kv.version);
  kv.set_lease(change.kv.lease.value);
  message.set_deleted(change.kv.version == 0);
  message.set_time(ToWire(change.time));
}

void ToWire(RevertReport::Keys& keys, v1::KeyList& message) {
  message.set_count(keys.count);
  for (std::string& key : keys.first) message.add_keys(std::move(key));
}

void ServeRevisionAt(ServerContext& context, const Caller& caller, v1::RevisionAtRequest& request,
                     Reply reply) {
  const std::optional<Moment> moment = FromWire(request.moment());
  if (!moment) return reply(absl::InvalidArgumentError("give a revision, a time or ago_ms"));
  context.engine->history().RevisionAt(
      caller, *moment,
      ReplyWith<v1::RevisionAtResponse>(std::move(reply), [](TimedRevision found, auto& message) {
        message.set_revision(found.revision.value);
        message.set_time(ToWire(found.time));
      }));
}

// A token is a place in the log, and then the time at which the listing starts, if it has one.
std::string PageToken(const ChangesPage& page) {
  std::string token = LogKey(*page.next);
  if (page.since) PutFixed64(token, ToWire(page.since));
  return token;
}

absl::Status ApplyPageToken(std::string_view token, ChangesRequest& request) {
  const size_t position_bytes = LogKey({}).size();
  const absl::StatusOr<Position> from = DecodeLogKey(token.substr(0, position_bytes));
  bool is_valid = from.ok() && from->revision >= Revision() && from->sub_revision >= 0;
  if (token.size() > position_bytes) {
    Decoder in(token.substr(position_bytes));
    request.since = Timestamp(milliseconds(in.Fixed64()));
    is_valid = is_valid && in.Finish("page token").ok();
  }
  if (!is_valid) return BadPageToken();
  request.from = *from;
  return absl::OkStatus();
}

void ServeChanges(ServerContext& context, const Caller& caller, v1::ChangesRequest& message,
                  Reply reply) {
  ChangesRequest request{TakeKeys(message), FromWire(message.since()).value_or(Revision(1))};
  if (!message.page_token().empty()) {
    const absl::Status applied = ApplyPageToken(message.page_token(), request);
    if (!applied.ok()) return reply(applied);
  }
  context.engine->history().Changes(
      caller, std::move(request),
      ReplyWith<v1::ChangesResponse>(std::move(reply), [&](ChangesPage& page, auto& response) {
        context.FillHeader(page.revision, *response.mutable_header());
        for (Change& change : page.changes) ToWire(change, *response.add_changes());
        if (page.next) response.set_next_page_token(PageToken(page));
        if (page.compacted) response.set_compact_revision(page.compacted->value);
      }));
}

// An empty key is two bytes on the wire and a hundred in memory, so count before parsing.
absl::Status CheckKeyCount(std::string_view bytes) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  int keys = 0;
  for (uint32_t tag = input.ReadTag(); tag != 0 && WireFormatLite::SkipField(&input, tag);
       tag = input.ReadTag()) {
    if (WireFormatLite::GetTagFieldNumber(tag) != v1::RevertRequest::kKvsFieldNumber) continue;
    if (++keys <= kMaxKeysInMessage) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("a message may have at most ", kMaxKeysInMessage, " kvs"));
  }
  return absl::OkStatus();
}

class RevertHandler final : public StreamHandler {
 public:
  RevertHandler(ServerContext& context, Stream& stream)
      : StreamHandler(stream), context_(context) {}

  void OnMessage(std::string_view bytes) override {
    pause_timer_.reset();
    if (absl::Status taken = Take(bytes); !taken.ok()) stream().Finish(std::move(taken));
  }

  // The keys that never came must not be taken for ones that should be deleted.
  void OnHalfClose() override {
    stream().Finish(absl::InvalidArgumentError("the call ended before its last message"));
  }

 private:
  absl::Status Take(std::string_view bytes) {
    SKIFF_TRY(CheckKeyCount(bytes));
    v1::RevertRequest message;
    SKIFF_TRY(Parse(bytes, message));
    if (revert_ == nullptr) SKIFF_TRY(Start(message));

    std::vector<KeyValue> kvs;
    for (mvccpb::KeyValue& kv : *message.mutable_kvs()) {
      kvs.push_back({.key = std::move(*kv.mutable_key()),
                     .value = std::move(*kv.mutable_value()),
                     .lease = LeaseId(kv.lease())});
    }
    if (message.more()) {
      revert_->Supply(std::move(kvs), Resume([this](const absl::StatusOr<Empty>& supplied) {
                        supplied.ok() ? ReadMore() : stream().Finish(supplied.status());
                      }));
    } else {
      revert_->Finish(std::move(kvs), Resume([this](absl::StatusOr<RevertReport> report) {
                        report.ok() ? Send(*report) : stream().Finish(report.status());
                      }));
    }
    return absl::OkStatus();
  }

  absl::Status Start(v1::RevertRequest& message) {
    RevertRequest request{TakeKeys(message), FromWire(message.to()), message.leased(),
                          message.dry_run()};
    if (request.to.has_value() == message.from_kvs()) {
      return absl::InvalidArgumentError("give either to or from_kvs");
    }
    if (message.previewed_revision() != 0) {
      request.previewed = Revision(message.previewed_revision());
    }
    revert_ = context_.engine->history().NewRevert(stream().caller(), std::move(request));
    return absl::OkStatus();
  }

  void ReadMore() {
    pause_timer_ = stream().executor()->RunAfter(
        kMaxPause, Resume([this] {
          stream().Finish(absl::DeadlineExceededError(absl::StrCat(
              "the next message did not come within ", kMaxPause.count(), " seconds")));
        }));
    stream().Read();
  }

  void Send(RevertReport& report) {
    v1::RevertResponse message;
    context_.FillHeader(report.revision, *message.mutable_header());
    message.set_to_revision(report.to.revision.value);
    message.set_to_time(ToWire(report.to.time));
    if (report.created.count > 0) ToWire(report.created, *message.mutable_created());
    if (report.updated.count > 0) ToWire(report.updated, *message.mutable_updated());
    if (report.deleted.count > 0) ToWire(report.deleted, *message.mutable_deleted());
    if (report.leased.count > 0) ToWire(report.leased, *message.mutable_leased());
    if (report.lease_ended.count > 0) ToWire(report.lease_ended, *message.mutable_lease_ended());
    if (report.machine_ids.count > 0) ToWire(report.machine_ids, *message.mutable_machine_ids());
    stream().Write(message.SerializeAsString());
    stream().Finish(absl::OkStatus());
  }

  ServerContext& context_;
  std::shared_ptr<Revert> revert_;
  std::shared_ptr<void> pause_timer_;
};

}  // namespace

Methods HistoryService() {
  return {Unary("/skiff.v1.History/RevisionAt", ServeRevisionAt),
          Unary("/skiff.v1.History/Changes", ServeChanges),
          Streaming<RevertHandler>("/skiff.v1.History/Revert")};
}

}  // namespace skiff
