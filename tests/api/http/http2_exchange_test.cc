#include "api/http/http2_exchange.h"

#include <gtest/gtest.h>

#include "../http2_client.h"
#include "support/heap.h"

namespace skiff {
namespace {

class Http2ExchangeTest : public testing::Test {
 protected:
  const HttpSite echo_{.routes =
                           [](HttpExchange& exchange) {
                             exchange.Respond(200, {}, exchange.request().body);
                             return nullptr;
                           },
                       .max_body_bytes = 10};
  MemoryBudget memory_{64 << 20};
  TestLoop loop_;
  Http2Client client_{loop_, memory_, [this](Http2Stream& stream, const Http2Request& request) {
                        return StartHttp2Exchange(echo_, stream, request, false, std::nullopt);
                      }};
};

TEST_F(Http2ExchangeTest, TakesABodyUpToItsLimit) {
  const int32_t large = client_.Start({{":path", "/"}}, "0123456789a", /*ends=*/true);
  const int32_t allowed = client_.Start({{":path", "/"}}, "0123456789", /*ends=*/true);
  client_.Until([&] { return client_[large].close_code && client_[allowed].close_code; });
  EXPECT_EQ(client_[large].headers[":status"], "413");
  EXPECT_EQ(client_[allowed].body, "0123456789");
}

TEST_F(Http2ExchangeTest, ARefusalThatIsNeverReadKeepsNoHeaders) {
  Http2Client::Headers headers(40, {"x", std::string(2000, 'm')});
  client_.SetInitialWindow(0);
  const int64_t before = HeapBytes();
  for (int i = 0; i < 100; ++i) client_.Start(headers);
  client_.Settle();
  EXPECT_EQ(client_[1].headers[":status"], "431");
  EXPECT_LT(HeapBytes() - before, 1 << 20);
}

}  // namespace
}  // namespace skiff
