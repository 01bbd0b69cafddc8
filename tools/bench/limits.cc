// What the two libraries under Skiff can do by themselves.

#include <absl/synchronization/mutex.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_unary_call.h>
#include <rocksdb/db.h>

#include "embedded.h"
#include "served.h"
#include "store/rocksdb_options.h"

namespace skiff::bench {
namespace {

// Registered, as Skiff's unary methods are, which is gRPC's cheapest way.
class RangeOnly final : public grpc::Service {
 public:
  RangeOnly() {
    AddMethod(new grpc::internal::RpcServiceMethod("/etcdserverpb.KV/Range",
                                                   grpc::internal::RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodRaw(0);
  }
  using Service::RequestAsyncUnary;
};

struct EmptyCall {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer{&context};
  bool answered = false;
};

}  // namespace

int ServeNothing(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  RangeOnly service;
  grpc::ServerBuilder builder;
  const std::string url = argv[argc - 1];
  builder.AddListeningPort(url.substr(url.rfind('/') + 1), grpc::InsecureServerCredentials());
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  const auto await = [&] {
    auto* call = new EmptyCall;
    service.RequestAsyncUnary(0, &call->context, &call->request, &call->writer, queue.get(),
                              queue.get(), call);
  };
  await();
  const grpc::Slice nothing;
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    auto* call = static_cast<EmptyCall*>(tag);
    if (!ok || std::exchange(call->answered, true)) {
      delete call;
      continue;
    }
    await();
    call->writer.Finish(grpc::ByteBuffer(&nothing, 1), grpc::Status::OK, call);
  }
  return 0;
}

Figure CallNothing(const Settings& settings) {
  Served server(settings, {settings.programs / "skiff-bench", "--serve-nothing"});
  server.Start();
  const auto client = server.Connect();
  return DriveForAWhile(server, *client, kInFlight, [&](int64_t, std::function<void()> done) {
    client->Unary(kRange, Message({{1, Key("/key/", Random(settings.keys))}}),
                  [done = std::move(done)](std::string_view) { done(); });
  });
}

Figure BareRocksDb(const Settings& settings, int batch) {
  const std::filesystem::path directory = settings.scratch / "bare";
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compression = rocksdb::kLZ4Compression;
  DbPointer opened{};
  Require(rocksdb::DB::Open(options, directory, &opened).ok(), "RocksDB opens");
  std::unique_ptr<rocksdb::DB> db(std::exchange(opened, nullptr));
  rocksdb::WriteOptions synced;
  synced.sync = true;
  Figure figure = Repeat(1, settings.duration, [&] {
    rocksdb::WriteBatch writes;
    for (int i = 0; i < batch; ++i) {
      writes.Put(Key("/key/", Random(settings.keys)), Noise(kValueBytes)).PermitUncheckedError();
    }
    Require(db->Write(synced, &writes).ok(), "RocksDB writes");
  });
  figure.value *= batch;
  figure.cpu_us /= batch;
  db.reset();
  std::filesystem::remove_all(directory);
  return figure;
}

}  // namespace skiff::bench
