#include "fixture.h"

#include <thread>

#include "raftless/engine.h"
#include "raftless/local_node.h"

namespace skiff {

bool Eventually(absl::FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

void NodeFixture::Start() {
  Stop();
  node_ = std::make_unique<LocalNode>(Must(Engine::Open(directory_.path(), options_, disk_.env())));
}

void NodeFixture::Crash() {
  disk_.SetPower(false);
  disk_.Release();
  Stop();
  disk_.SetPower(true);
}

Engine& NodeFixture::engine() const { return *LocalNode::EngineOf(*node_); }

Pending<PutResponse> NodeFixture::StartPut(std::string key, const Caller& caller) {
  Pending<PutResponse> put;
  engine().keys().Put(caller, {std::move(key), "v"}, put.done());
  return put;
}

Pending<TxnResponse> NodeFixture::StartTxn(TxnRequest request) {
  Pending<TxnResponse> txn;
  engine().keys().Txn({}, std::move(request), txn.done());
  return txn;
}

Pending<LeaseResponse> NodeFixture::StartKeepAlive(LeaseId id) {
  Pending<LeaseResponse> renewal;
  engine().leases().KeepAlive({}, id, renewal.done());
  return renewal;
}

Pending<PutResponse> NodeFixture::StartHeldPut(std::string key) {
  disk_.Hold();
  Pending<PutResponse> put = StartPut(std::move(key));
  disk_.AwaitHeldSync();
  return put;
}

std::vector<std::string> NodeFixture::AllKeys() const {
  std::vector<std::string> keys;
  for (const KeyValue& kv : Must(node_->List(""))) keys.push_back(kv.key);
  return keys;
}

Revision NodeFixture::revision() const { return Must(node_->Range({.keys = "any"})).revision; }

}  // namespace skiff
