// Each message is described once, by an overload of Fields(). That is run with a Sizer to measure
// the message, and with a Writer to write it.
#include "api/rpc/kv_serializer.h"

#include <algorithm>

#include "api/rpc/method.h"
#include "skiff/proto/kv.pb.h"
#include "skiff/proto/watch.pb.h"
#include "store/base/protobuf_wire.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

namespace pb = etcdserverpb;

constexpr int kHeaderField = 1;  // In every response.
// A smaller value is quicker to copy than to share.
constexpr size_t kLeastSharedBytes = 4 << 10;

template <typename Body>
size_t SizeOf(const Body& body);

struct Sizer {
  void Field(int, int64_t value) { size += FieldSize(value); }
  void Field(int, std::string_view bytes) { size += BytesFieldSize(bytes.size()); }
  void Value(int number, std::string_view bytes) { Field(number, bytes); }
  // An empty message still has a tag and a length.
  void Message(int, const auto& body) { size += std::max<size_t>(BytesFieldSize(SizeOf(body)), 2); }

  size_t size = 0;
};

struct Writer {
  void Field(int number, const auto& value) { PutField(out, number, value); }
  void Value(int number, std::string_view bytes) {
    if (message == nullptr || bytes.size() < kLeastSharedBytes) return PutField(out, number, bytes);
    PutFieldHead(out, number, bytes.size());
    message->AppendShared(bytes, *event);
  }
  void Message(int number, const auto& body) {
    PutFieldHead(out, number, SizeOf(body));
    Fields(*this, body);
  }

  std::string& out;
  // If these are set, `out` belongs to the message, which shares large values with the event.
  OutgoingMessage* message = nullptr;
  const SharedEvent* event = nullptr;
};

struct WatchEvent {
  const Event& event;
  bool with_prev_kv;
};

// A response within a transaction. Its header has only the revision.
template <typename Response>
struct Nested {
  const Response& response;
};

void Fields(auto& out, const KeyValue& kv) {
  using Kv = mvccpb::KeyValue;
  out.Field(Kv::kKeyFieldNumber, kv.key);
  out.Field(Kv::kCreateRevisionFieldNumber, kv.create_revision.value);
  out.Field(Kv::kModRevisionFieldNumber, kv.mod_revision.value);
  out.Field(Kv::kVersionFieldNumber, kv.version);
  out.Value(Kv::kValueFieldNumber, kv.value);
  out.Field(Kv::kLeaseFieldNumber, kv.lease.value);
}

void Fields(auto& out, const WatchEvent& watched) {
  const auto& [event, with_prev_kv] = watched;
  out.Field(mvccpb::Event::kTypeFieldNumber, static_cast<int>(event.type));
  out.Message(mvccpb::Event::kKvFieldNumber, event.kv);
  if (with_prev_kv && event.prev_kv) out.Message(mvccpb::Event::kPrevKvFieldNumber, *event.prev_kv);
}

void Fields(auto& out, const RangeResponse& range) {
  for (const KeyValue& kv : range.kvs) out.Message(pb::RangeResponse::kKvsFieldNumber, kv);
  out.Field(pb::RangeResponse::kMoreFieldNumber, range.more);
  out.Field(pb::RangeResponse::kCountFieldNumber, range.count);
}

void Fields(auto& out, const PutResponse& put) {
  if (put.prev_kv) out.Message(pb::PutResponse::kPrevKvFieldNumber, *put.prev_kv);
}

void Fields(auto& out, const DeleteResponse& deletion) {
  using Message = pb::DeleteRangeResponse;
  out.Field(Message::kDeletedFieldNumber, deletion.deleted);
  for (const KeyValue& kv : deletion.prev_kvs) out.Message(Message::kPrevKvsFieldNumber, kv);
}

void Fields(auto& out, const TxnResponse& txn) {
  out.Field(pb::TxnResponse::kSucceededFieldNumber, txn.succeeded);
  for (const OpResponse& op : txn.responses)
    out.Message(pb::TxnResponse::kResponsesFieldNumber, op);
}

void Fields(auto& out, const OpResponse& op) {
  using Op = pb::ResponseOp;
  // In the order of the variant's alternatives.
  constexpr int kFields[] = {Op::kResponseRangeFieldNumber, Op::kResponsePutFieldNumber,
                             Op::kResponseDeleteRangeFieldNumber, Op::kResponseTxnFieldNumber};
  std::visit(
      [&]<typename T>(const T& response) { out.Message(kFields[op.index()], Nested<T>{response}); },
      op);
}

void Fields(auto& out, Revision header) {
  out.Field(pb::ResponseHeader::kRevisionFieldNumber, header.value);
}

template <typename Response>
void Fields(auto& out, const Nested<Response>& nested) {
  out.Message(kHeaderField, nested.response.revision);
  Fields(out, nested.response);
}

template <typename Body>
size_t SizeOf(const Body& body) {
  Sizer sizer;
  Fields(sizer, body);
  return sizer.size;
}

}  // namespace

template <typename Response>
absl::StatusOr<std::string> Serialize(const pb::ResponseHeader& header, const Response& response) {
  const std::string header_bytes = header.SerializeAsString();
  const size_t size = BytesFieldSize(header_bytes.size()) + SizeOf(response);
  SKIFF_TRY(CheckReplySize(size));
  std::string bytes;
  bytes.reserve(size);
  Writer writer{bytes};
  writer.Field(kHeaderField, header_bytes);
  Fields(writer, response);
  return bytes;
}

template absl::StatusOr<std::string> Serialize(const pb::ResponseHeader&, const RangeResponse&);
template absl::StatusOr<std::string> Serialize(const pb::ResponseHeader&, const PutResponse&);
template absl::StatusOr<std::string> Serialize(const pb::ResponseHeader&, const DeleteResponse&);
template absl::StatusOr<std::string> Serialize(const pb::ResponseHeader&, const TxnResponse&);

void AppendKv(int number, const KeyValue& kv, std::string& message) {
  Writer{message}.Message(number, kv);
}

void AppendEvent(const SharedEvent& event, bool with_prev_kv, OutgoingMessage& message) {
  Writer{message.own, &message, &event}.Message(pb::WatchResponse::kEventsFieldNumber,
                                                WatchEvent{*event, with_prev_kv});
}

size_t EncodedSize(const Event& event, bool with_prev_kv) {
  return BytesFieldSize(SizeOf(WatchEvent{event, with_prev_kv}));
}

}  // namespace skiff
