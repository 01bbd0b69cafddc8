// KV's RangeStream: a range at one revision, a page to a message. No page is read until the one
// before it has been sent.

#include <algorithm>
#include <limits>
#include <utility>

#include "api/rpc/server_context.h"
#include "api/services/kv_conversion.h"
#include "api/services/services.h"
#include "store/base/status_macros.h"
#include "store/base/validate.h"
#include "store/mvcc/range.h"

namespace skiff {
namespace {

absl::Status CheckStreamable(const RangeRequest& request) {
  SKIFF_TRY(Validate(request));
  // etcd accepts another target if no order is given, and then skips some keys and repeats others.
  if (request.sort_target != SortTarget::kKey || request.sort_order == SortOrder::kDescend) {
    return absl::UnimplementedError("RangeStream does not support custom sort orders");
  }
  if (HasRevisionBounds(request)) {
    return absl::UnimplementedError("RangeStream does not support revision filters");
  }
  return absl::OkStatus();
}

class RangeStreamHandler final : public StreamHandler {
 public:
  RangeStreamHandler(ServerContext& context, Stream& stream)
      : StreamHandler(stream), context_(context) {}

  void OnMessage(std::string_view bytes) override {
    pb::RangeRequest message;
    if (absl::Status parsed = Parse(bytes, message); !parsed.ok()) return stream().Finish(parsed);
    next_ = FromWire(message);
    if (absl::Status valid = CheckStreamable(next_); !valid.ok()) return stream().Finish(valid);
    if (next_.limit > 0) limit_ = next_.limit;
    next_.limit = std::min(kFirstPageKeys, limit_);
    next_.count = false;
    Read(stream().caller(), next_, &RangeStreamHandler::OnPage);
  }

  void OnWritten() override {
    Read(WithRetryOnOverload(stream().caller()), next_, &RangeStreamHandler::OnPage);
  }

 private:
  static constexpr int64_t kFirstPageKeys = 10;
  // With one more key of the largest size, a page is still within the 4 MiB that clients accept.
  static constexpr int64_t kMaxPageBytes = 2 << 20;

  void Read(const Caller& caller, const RangeRequest& request,
            void (RangeStreamHandler::*then)(RangeResponse&&)) {
    context_.engine->keys().Page(caller, request, kMaxPageBytes,
                                 Resume([this, then](absl::StatusOr<RangeResponse> page) {
                                   if (!page.ok()) return stream().Finish(page.status());
                                   (this->*then)(*std::move(page));
                                 }));
  }

  void OnPage(RangeResponse&& page) {
    if (newest_ == Revision()) newest_ = page.revision;
    if (next_.revision <= Revision()) next_.revision = newest_;
    count_ += next_.count_only ? page.count : std::ssize(page.kvs);
    if (page.more) next_.keys.key = page.kvs.back().key + '\0';
    last_page_ = std::move(page);

    if (!last_page_.more) return SendLastPage({});
    if (count_ == limit_) {
      return Read(WithRetryOnOverload(stream().caller()),
                  {.keys = next_.keys, .revision = next_.revision, .count_only = true},
                  &RangeStreamHandler::SendLastPage);
    }

    pb::RangeStreamResponse message;
    last_page_.more = false;
    ToWire(last_page_, *message.mutable_range_response());
    message.mutable_range_response()->clear_header();
    // Pages grow or shrink towards the size of the largest request.
    const auto size = static_cast<int64_t>(message.ByteSizeLong());
    const int64_t target = context_.engine->options().max_request_bytes;
    if (size < target / 2) next_.limit *= 2;
    if (size > target * 2) next_.limit /= 2;
    next_.limit = std::clamp<int64_t>(next_.limit, 1, limit_ - count_);
    Send(message);
  }

  void SendLastPage(RangeResponse&& unsent) {
    pb::RangeStreamResponse message;
    last_page_.count = count_ + unsent.count;
    ToWire(last_page_, *message.mutable_range_response());
    context_.FillHeader(newest_, *message.mutable_range_response()->mutable_header());
    Send(message);
    stream().Finish(absl::OkStatus());
  }

  void Send(const pb::RangeStreamResponse& message) {
    absl::StatusOr<std::string> bytes = Serialize(message);
    if (!bytes.ok()) return stream().Finish(bytes.status());
    stream().Write(*std::move(bytes));
  }

  ServerContext& context_;
  RangeRequest next_;
  RangeResponse last_page_;
  int64_t limit_ = std::numeric_limits<int64_t>::max();
  int64_t count_ = 0;
  Revision newest_;  // When the first page was read.
};

}  // namespace

Methods RangeStreamService() {
  return {Streaming<RangeStreamHandler>("/etcdserverpb.KV/RangeStream")};
}

}  // namespace skiff
