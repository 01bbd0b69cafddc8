#include "api/rpc/server_context.h"
#include "api/services/services.h"
#include "raftless/backup/exporter.h"
#include "skiff/proto/maintenance.pb.h"

namespace skiff {
namespace {

class SnapshotHandler final : public StreamHandler {
 public:
  SnapshotHandler(ServerContext& context, Stream& stream)
      : StreamHandler(stream), snapshots_(context.engine->snapshots()) {}

  void OnMessage(std::string_view) override {
    snapshots_.Start(stream().caller(),
                     Resume([this](absl::StatusOr<SnapshotRequests::Handle> job) {
                       if (!job.ok()) return stream().Finish(job.status());
                       job_ = *std::move(job);
                       Advance();
                     }));
  }

  void OnWritten() override { Advance(); }

 private:
  // A piece can be as large as a value, and clients limit the size of a message.
  static constexpr size_t kBlobBytes = 512 << 10;

  void Advance() {
    if (!unsent_.empty()) return SendBlob();
    if (piece_.is_last) return stream().Finish(absl::OkStatus());
    snapshots_.Next(stream().caller(), job_, Resume([this](absl::StatusOr<SnapshotPiece> piece) {
                      if (!piece.ok()) return stream().Finish(piece.status());
                      piece_ = *std::move(piece);
                      unsent_ = piece_.bytes;
                      Advance();
                    }));
  }

  void SendBlob() {
    etcdserverpb::SnapshotResponse message;
    message.set_blob(std::string(unsent_.substr(0, kBlobBytes)));
    unsent_.remove_prefix(message.blob().size());
    message.set_remaining_bytes(piece_.remaining_bytes + unsent_.size());
    stream().Write(message.SerializeAsString());
  }

  SnapshotRequests& snapshots_;
  SnapshotRequests::Handle job_;
  SnapshotPiece piece_;
  std::string_view unsent_;
};

}  // namespace

Methods SnapshotService() {
  return {Streaming<SnapshotHandler>("/etcdserverpb.Maintenance/Snapshot")};
}

}  // namespace skiff
