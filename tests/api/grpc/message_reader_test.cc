#include "api/grpc/message_reader.h"

#include <vector>

#include "support/grpc_messages.h"
#include "support/heap.h"
#include "support/status.h"

namespace skiff {
namespace {

constexpr int64_t kLimit = 1 << 20;

absl::StatusOr<std::string> ReadOne(const std::string& bytes, bool may_be_compressed = true) {
  MessageReader reader(kLimit, may_be_compressed);
  reader.Append(bytes);
  SKIFF_ASSIGN(const int64_t missing, reader.MissingBytes());
  return missing > 0 ? absl::OutOfRangeError("incomplete") : reader.Take();
}

TEST(MessageReaderTest, GivesTheSameMessagesForAnySplitOfTheBytes) {
  const std::vector<std::string> sent = {"a", "", std::string(40, 'b'), "zipped", "c"};
  std::string bytes;
  for (const std::string& message : sent) {
    bytes += message == "zipped" ? Framed(Gzip(message), 1) : Framed(message);
  }
  for (size_t first = 0; first <= bytes.size(); ++first) {
    for (size_t second = first; second <= bytes.size(); ++second) {
      MessageReader reader(kLimit, true);
      std::vector<std::string> read;
      for (const std::string& part :
           {bytes.substr(0, first), bytes.substr(first, second - first), bytes.substr(second)}) {
        reader.Append(part);
        while (Must(reader.MissingBytes()) == 0) read.push_back(Must(reader.Take()));
      }
      ASSERT_EQ(read, sent) << "split at " << first << " and " << second;
      ASSERT_EQ(reader.buffered_bytes(), 0);
    }
  }
}

TEST(MessageReaderTest, SaysHowMuchIsMissing) {
  MessageReader reader(kLimit, false);
  EXPECT_EQ(Must(reader.MissingBytes()), MessageReader::kPrefixBytes);
  reader.Append(MessageReader::Prefix(kLimit) + "ab");
  EXPECT_EQ(Must(reader.MissingBytes()), kLimit - 2);
}

TEST(MessageReaderTest, RefusesByThePrefixAlone) {
  EXPECT_CODE(ReadOne(MessageReader::Prefix(kLimit + 1)), kResourceExhausted);
  EXPECT_CODE(ReadOne(MessageReader::Prefix(0xFFFFFFFF)), kResourceExhausted);
  EXPECT_CODE(ReadOne(Framed("", 2)), kInternal);
  EXPECT_CODE(ReadOne(Framed(Gzip("a"), 1), /*may_be_compressed=*/false), kInternal);
}

TEST(MessageReaderTest, InflatesUpToTheLimit) {
  const std::string largest = Gzip(std::string(kLimit, 'z'));
  EXPECT_EQ(Must(ReadOne(Framed(largest, 1))).size(), kLimit);
  EXPECT_CODE(ReadOne(Framed(Gzip(std::string(kLimit + 1, 'z')), 1)), kResourceExhausted);

  // The damage at its end would be reported if inflating got that far.
  std::string bomb;
  while (std::ssize(bomb + largest) < kLimit) bomb += largest;
  EXPECT_CODE(ReadOne(Framed(bomb + "!!", 1)), kResourceExhausted);
}

TEST(MessageReaderTest, JoinsGzipMembersAndRefusesDamagedOnes) {
  const std::string member = Gzip("ab");
  EXPECT_EQ(Must(ReadOne(Framed(member + member, 1))), "abab");
  EXPECT_CODE(ReadOne(Framed(member + "junk", 1)), kInternal);
  for (size_t size = 0; size < member.size(); ++size) {
    EXPECT_CODE(ReadOne(Framed(member.substr(0, size), 1)), kInternal) << size;
  }
}

TEST(MessageReaderTest, AByteAfterALargeMessageDoesNotKeepItsMemory) {
  MessageReader reader(kLimit, false);
  const int64_t before = HeapBytes();
  reader.Append(Framed(std::string(kLimit, 'a')) + '\0');
  EXPECT_EQ(Must(reader.Take()).size(), kLimit);
  EXPECT_EQ(reader.buffered_bytes(), 1);
  EXPECT_LT(HeapBytes() - before, kLimit / 10);
}

}  // namespace
}  // namespace skiff
