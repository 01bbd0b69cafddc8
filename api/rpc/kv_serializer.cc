#include "api/rpc/kv_serializer.h"

#include "skiff/proto/kv.pb.h"
#include "skiff/proto/watch.pb.h"
#include "store/base/protobuf_wire.h"

namespace skiff {
namespace {

using Kv = mvccpb::KeyValue;

// A smaller value is quicker to copy than to keep track of.
constexpr size_t kLeastBorrowedBytes = 4 << 10;

size_t BodySize(const KeyValue& kv) {
  return BytesFieldSize(kv.key.size()) + FieldSize(kv.create_revision.value) +
         FieldSize(kv.mod_revision.value) + FieldSize(kv.version) +
         BytesFieldSize(kv.value.size()) + FieldSize(kv.lease.value);
}

size_t BodySize(const Event& event, bool with_prev_kv) {
  return FieldSize(static_cast<int>(event.type)) + BytesFieldSize(BodySize(event.kv)) +
         (with_prev_kv && event.prev_kv ? BytesFieldSize(BodySize(*event.prev_kv)) : 0);
}

// `append_value` is given the value, once its field has been started.
template <typename AppendValue>
void AppendKv(int number, const KeyValue& kv, std::string& out, AppendValue append_value) {
  PutFieldHead(out, number, BodySize(kv));
  PutField(out, Kv::kKeyFieldNumber, kv.key);
  PutField(out, Kv::kCreateRevisionFieldNumber, kv.create_revision.value);
  PutField(out, Kv::kModRevisionFieldNumber, kv.mod_revision.value);
  PutField(out, Kv::kVersionFieldNumber, kv.version);
  if (!kv.value.empty()) {
    PutFieldHead(out, Kv::kValueFieldNumber, kv.value.size());
    append_value(kv.value);
  }
  PutField(out, Kv::kLeaseFieldNumber, kv.lease.value);
}

}  // namespace

void AppendKvs(const std::vector<KeyValue>& kvs, std::string& message) {
  for (const KeyValue& kv : kvs) {
    AppendKv(etcdserverpb::RangeResponse::kKvsFieldNumber, kv, message,
             [&](const std::string& value) { message += value; });
  }
}

size_t EncodedSize(const std::vector<KeyValue>& kvs) {
  size_t size = 0;
  for (const KeyValue& kv : kvs) size += BytesFieldSize(BodySize(kv));
  return size;
}

void AppendEvent(const SharedEvent& event, bool with_prev_kv, OutgoingMessage& message) {
  const auto append_value = [&](const std::string& value) {
    if (value.size() >= kLeastBorrowedBytes) return message.Borrow(value, event);
    message.own += value;
  };
  PutFieldHead(message.own, etcdserverpb::WatchResponse::kEventsFieldNumber,
               BodySize(*event, with_prev_kv));
  PutField(message.own, mvccpb::Event::kTypeFieldNumber, static_cast<int>(event->type));
  AppendKv(mvccpb::Event::kKvFieldNumber, event->kv, message.own, append_value);
  if (with_prev_kv && event->prev_kv) {
    AppendKv(mvccpb::Event::kPrevKvFieldNumber, *event->prev_kv, message.own, append_value);
  }
}

size_t EncodedSize(const Event& event, bool with_prev_kv) {
  return BytesFieldSize(BodySize(event, with_prev_kv));
}

}  // namespace skiff
