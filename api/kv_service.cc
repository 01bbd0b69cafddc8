#include <utility>

#include "api/backend.h"
#include "api/kv_wire.h"
#include "api/services.h"

namespace skiff {
namespace {

template <typename Message>
auto ReplyAs(const Backend& backend, Reply reply) {
  return ReplyWith<Message>(std::move(reply), [&backend](auto& response, Message& message) {
    ToWire(response, message);
    backend.FillHeader(response.revision, *message.mutable_header());
  });
}

void Range(Backend& backend, const Caller& caller, pb::RangeRequest& request, Reply reply) {
  backend.engine->keys().Range(caller, FromWire(request),
                               ReplyAs<pb::RangeResponse>(backend, std::move(reply)));
}

void Put(Backend& backend, const Caller& caller, pb::PutRequest& request, Reply reply) {
  backend.engine->keys().Put(caller, FromWire(request),
                             ReplyAs<pb::PutResponse>(backend, std::move(reply)));
}

void DeleteRange(Backend& backend, const Caller& caller, pb::DeleteRangeRequest& request,
                 Reply reply) {
  backend.engine->keys().Delete(caller, FromWire(request),
                                ReplyAs<pb::DeleteRangeResponse>(backend, std::move(reply)));
}

void Txn(Backend& backend, const Caller& caller, pb::TxnRequest& request, Reply reply) {
  backend.engine->keys().Txn(caller, FromWire(request),
                             ReplyAs<pb::TxnResponse>(backend, std::move(reply)));
}

void Compact(Backend& backend, const Caller& caller, pb::CompactionRequest& request, Reply reply) {
  backend.engine->compactor().Compact(
      caller, {Revision(request.revision()), request.physical()},
      ReplyWith<pb::CompactionResponse>(std::move(reply), [&](Revision newest, auto& message) {
        backend.FillHeader(newest, *message.mutable_header());
      }));
}

}  // namespace

Methods KvService() {
  return {
      Unary("/etcdserverpb.KV/Range", Range),
      Unary("/etcdserverpb.KV/Put", Put),
      Unary("/etcdserverpb.KV/DeleteRange", DeleteRange),
      Unary("/etcdserverpb.KV/Txn", Txn),
      Unary("/etcdserverpb.KV/Compact", Compact),
  };
}

}  // namespace skiff
