// raftless/requests/ has one class for each of etcd's services. Each validates a request, gets a
// decision from the Authorizer, and hands the work to the Dispatcher. No request waits on the
// calling thread, and its outcome goes to `done` exactly once.
#pragma once

#include <skiff/node_options.h>
#include <skiff/requests.h>

#include "raftless/admission/caller.h"
#include "raftless/exec/alarms.h"
#include "raftless/exec/dispatcher.h"
#include "raftless/util/done.h"

namespace skiff {

// Requests for keys. <skiff/kv.h> has their contract. Any thread may call.
class KvRequests {
 public:
  KvRequests(Dispatcher& dispatcher, Alarms& alarms, const NodeOptions& options)
      : dispatcher_(dispatcher), alarms_(alarms), options_(options) {}

  void Range(const Caller& caller, RangeRequest request, Done<RangeResponse> done);
  // Like Range(), but ends early, with `more` set, once the reply has reached `page_bytes`.
  void Page(const Caller& caller, RangeRequest request, int64_t page_bytes,
            Done<RangeResponse> done);
  void Put(const Caller& caller, PutRequest request, Done<PutResponse> done);
  void Delete(const Caller& caller, DeleteRequest request, Done<DeleteResponse> done);
  void Txn(const Caller& caller, TxnRequest request, Done<TxnResponse> done);

 private:
  template <typename Request, typename Response>
  void Write(const Caller& caller, Request request, Done<Response> done);

  Dispatcher& dispatcher_;
  Alarms& alarms_;
  const NodeOptions& options_;
};

}  // namespace skiff
