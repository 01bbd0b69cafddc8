#include "api/grpc/grpc_headers.h"

#include "support/status.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;

bool IsGrpcType(std::string_view type) {
  const Http2Header headers[] = {{"content-type", type}};
  return IsGrpc({headers});
}

TEST(GrpcHeadersTest, KnowsGrpcsContentTypes) {
  for (const char* type : {"application/grpc", "application/grpc+proto", "application/grpc;a=b"}) {
    EXPECT_TRUE(IsGrpcType(type)) << type;
  }
  for (const char* type : {"", "application/grpc-web", "application/json"}) {
    EXPECT_FALSE(IsGrpcType(type)) << type;
  }
  EXPECT_FALSE(IsGrpc({}));
}

TEST(GrpcHeadersTest, ReadsATimeoutInEachUnit) {
  EXPECT_EQ(Must(ParseTimeout("2H")), 2h);
  EXPECT_EQ(Must(ParseTimeout("3M")), 3min);
  EXPECT_EQ(Must(ParseTimeout("0S")), 0s);
  EXPECT_EQ(Must(ParseTimeout("250m")), 250ms);
  EXPECT_EQ(Must(ParseTimeout("007u")), 7us);
  EXPECT_EQ(Must(ParseTimeout("99999999n")), 99'999'999ns);
  EXPECT_EQ(Must(ParseTimeout("99999999H")), 365 * 24h);
}

TEST(GrpcHeadersTest, RefusesAMalformedTimeout) {
  for (const char* text : {"", "S", "1", "1s", "-1S", "+1S", " 1S", "1.5S", "123456789n"}) {
    EXPECT_CODE(ParseTimeout(text), kInternal) << text;
  }
}

TEST(GrpcHeadersTest, EncodesWhatAHeaderCannotHold) {
  EXPECT_EQ(PercentEncode("a b: ~"), "a b: ~");
  EXPECT_EQ(PercentEncode("5%\n\xC3\xA9"), "5%25%0A%C3%A9");
  EXPECT_EQ(PercentEncode(" a "), "%20a%20");
}

TEST(GrpcHeadersTest, CutsALongMessageBetweenEscapes) {
  const std::string encoded = PercentEncode(std::string(100'000, '\n'));
  EXPECT_LT(encoded.size(), 5000);
  EXPECT_TRUE(encoded.ends_with("%0A"));
}

}  // namespace
}  // namespace skiff
