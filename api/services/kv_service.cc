#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <utility>

#include "api/rpc/kv_serializer.h"
#include "api/rpc/server_context.h"
#include "api/services/kv_conversion.h"
#include "api/services/services.h"
#include "store/base/validate.h"

namespace skiff {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

auto SerializeTo(const ServerContext& context, Reply reply) {
  return [&context, reply = std::move(reply)](const auto& response) mutable {
    if (!response.ok()) return reply(response.status());
    pb::ResponseHeader header;
    context.FillHeader(response->revision, header);
    reply(Serialize(header, *response));
  };
}

void Range(ServerContext& context, const Caller& caller, pb::RangeRequest& request, Reply reply) {
  context.engine->keys().Range(caller, FromWire(request), SerializeTo(context, std::move(reply)));
}

void Put(ServerContext& context, const Caller& caller, pb::PutRequest& request, Reply reply) {
  context.engine->keys().Put(caller, FromWire(request), SerializeTo(context, std::move(reply)));
}

void DeleteRange(ServerContext& context, const Caller& caller, pb::DeleteRangeRequest& request,
                 Reply reply) {
  context.engine->keys().Delete(caller, FromWire(request), SerializeTo(context, std::move(reply)));
}

void Txn(ServerContext& context, const Caller& caller, pb::TxnRequest& request, Reply reply) {
  context.engine->keys().Txn(caller, FromWire(request), SerializeTo(context, std::move(reply)));
}

// Subtracts one from `left` for each comparison and operation in a serialised transaction, at any
// depth. Malformed input is left for the parser to report.
void CountParts(CodedInputStream& input, bool is_txn, int64_t& left) {
  constexpr int kFirstBranch = pb::TxnRequest::kSuccessFieldNumber;
  while (left >= 0) {
    const uint32_t tag = input.ReadTag();
    const int field = WireFormatLite::GetTagFieldNumber(tag);
    const bool holds_more =
        WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED &&
        (is_txn ? field >= kFirstBranch : field == pb::RequestOp::kRequestTxnFieldNumber);
    if (is_txn && tag != 0) --left;
    if (!holds_more) {
      if (tag == 0 || !WireFormatLite::SkipField(&input, tag)) return;
      continue;
    }
    const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
    if (input.IncrementRecursionDepth()) CountParts(input, !is_txn, left);
    input.DecrementRecursionDepth();
    if (!input.Skip(input.BytesUntilLimit())) return;
    input.PopLimit(outer);
  }
}

// An empty operation is two bytes on the wire and two hundred in memory, so count before parsing.
Method BoundedTxn() {
  Method method = Unary("/etcdserverpb.KV/Txn", Txn);
  method.unary = [parse = std::move(method.unary)](ServerContext& context, const Caller& caller,
                                                   std::string_view bytes, Reply reply) {
    int64_t left = std::max<int64_t>(kMaxTxnParts, 3LL * context.engine->options().max_txn_ops);
    if (std::ssize(bytes) > 2 * left) {
      CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                             static_cast<int>(bytes.size()));
      input.SetRecursionLimit(8 * kMaxTxnDepth);
      CountParts(input, /*is_txn=*/true, left);
    }
    left < 0 ? reply(MakeError(Error::kTooManyOps))
             : parse(context, caller, bytes, std::move(reply));
  };
  return method;
}

void Compact(ServerContext& context, const Caller& caller, pb::CompactionRequest& request,
             Reply reply) {
  context.engine->compactor().Compact(
      caller, {Revision(request.revision()), request.physical()},
      ReplyWith<pb::CompactionResponse>(std::move(reply), [&](Revision newest, auto& message) {
        context.FillHeader(newest, *message.mutable_header());
      }));
}

}  // namespace

Methods KvService() {
  return {
      Unary("/etcdserverpb.KV/Range", Range),
      Unary("/etcdserverpb.KV/Put", Put),
      Unary("/etcdserverpb.KV/DeleteRange", DeleteRange),
      BoundedTxn(),
      Unary("/etcdserverpb.KV/Compact", Compact),
  };
}

}  // namespace skiff
