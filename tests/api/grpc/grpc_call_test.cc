#include "api/grpc/grpc_call.h"

#include <gtest/gtest.h>

#include "../http2_client.h"
#include "api/grpc/grpc_router.h"
#include "support/grpc_messages.h"
#include "support/test_server_context.h"

namespace skiff {
namespace {

void Echo(ServerContext&, const Caller&, std::string_view request, Reply reply) {
  reply(std::string(request));
}

class GrpcCallTest : public testing::Test {
 protected:
  int32_t Start(std::string body, Http2Client::Headers headers = {}) {
    headers.insert(headers.begin(),
                   {{":path", "/test/Echo"}, {"content-type", "application/grpc"}});
    return client_.Start(headers, std::move(body));
  }

  Http2Client::Exchange& Ended(int32_t id) {
    client_.Until([&] { return client_[id].close_code.has_value(); });
    return client_[id];
  }

  TestServerContext node_{{{.path = "/test/Echo", .unary = Echo}}};
  const GrpcRouter router_{node_.context, node_.methods};
  TestLoop loop_;
  Http2Client client_{loop_, node_.memory(),
                      [this](Http2Stream& stream, const Http2Request& request) {
                        return router_.Route(stream, request, nullptr);
                      }};
};

TEST_F(GrpcCallTest, LargeRequestsAllGetThrough) {
  client_.SetInitialWindow(1 << 30);
  const std::string message = Framed(std::string(1 << 20, 'q'));
  std::vector<int32_t> ids;
  ids.reserve(12);
  for (int i = 0; i < 12; ++i) ids.push_back(Start(message));
  for (const int32_t id : ids) {
    EXPECT_EQ(Ended(id).headers["grpc-status"], "0");
    EXPECT_TRUE(client_[id].body == message);
  }
}

TEST_F(GrpcCallTest, AHugeMessageIsRefusedByItsPrefix) {
  EXPECT_EQ(Ended(Start(MessageReader::Prefix(300 << 20))).headers["grpc-status"], "8");
}

TEST_F(GrpcCallTest, ADeadlineEndsACallThatWaitsForItsRequest) {
  EXPECT_EQ(Ended(Start("", {{"grpc-timeout", "1n"}})).headers["grpc-status"], "4");
}

TEST_F(GrpcCallTest, ALargeTokenIsChargedWhileTheReplyWaits) {
  client_.SetInitialWindow(0);
  const int32_t id = Start(Framed("q"), {{"token", std::string(30'000, 't')}});
  client_.Until([&] { return client_[id].headers.contains(":status"); });
  client_.Settle();
  EXPECT_GE(node_.memory().used_bytes(), 30'000);

  client_.OpenWindow(id, 100);
  Ended(id);
  client_.Settle();
  EXPECT_EQ(node_.memory().used_bytes(), 0);
}

}  // namespace
}  // namespace skiff
