#include "store/mvcc/format.h"

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "support/status.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

constexpr Position kAt{Revision(300), 1};
constexpr Version kVersion{kAt, Revision(2), 3, LeaseId(4), 2, "hi"};
constexpr StoreState kState{Revision(9), Revision(8), {Revision(7), 6}, {Revision(5), 4}, 3, 2};

// Directories on users' disks hold these bytes. Changing them needs a new format version.
TEST(FormatTest, TheBytesAreFixed) {
  EXPECT_EQ(LogKey(kAt), "\0\0\0\0\0\0\1\x2c\0\0\0\0\0\0\0\1"s);
  EXPECT_EQ(HistoryKey("k", kAt), "\1k" + LogKey(kAt));
  EXPECT_EQ(LeaseKey(LeaseId(258)), "l\0\0\0\0\0\0\1\2"s);
  EXPECT_EQ(AttachmentKey(LeaseId(258), "a"), "k\0\0\0\0\0\0\1\2a"s);
  EXPECT_EQ(Encode(kVersion), "\xac\2\1\2\3\4\2hi");
  EXPECT_EQ(Encode(LogRecord{"k", kVersion, Position{Revision(5), 6}, 7}), "\1k\2\3\4\5\6\7hi");
  EXPECT_EQ(Encode(LeaseRecord{LeaseId(1), 2s, 3ms}), "\1\2\3");
  EXPECT_EQ(Encode(kState), "\x09\x08\7\6\5\4\3\2");
}

TEST(FormatTest, TheBytesThatFormat2AddedAreFixed) {
  const std::string timed = "\0\xac\2\1k\2\3\4\5\6\7hi"s;
  EXPECT_EQ(Encode(LogRecord{"k", kVersion, Position{Revision(5), 6}, 7, Timestamp(300ms)}), timed);
  EXPECT_EQ(Encode(Must(DecodeLogRecord(kAt, timed))), timed);

  StoreState state = kState;
  state.timeline = 258;
  state.commit = 3;
  state.time = Timestamp(4ms);
  const std::string numbered = Encode(kState) + "\0\0\0\0\0\0\1\2\3\4"s;
  EXPECT_EQ(Encode(state), numbered);
  EXPECT_EQ(Encode(Must(DecodeStoreState(numbered))), numbered);
}

TEST(FormatTest, AVersionRoundTrips) {
  const Version version{{Revision(kMost), kMost}, Revision(1), 128, LeaseId(kLeast), 1, "\xff"};
  const std::string bytes = Encode(version);
  const Version decoded = Must(DecodeVersion(bytes));
  EXPECT_TRUE(decoded.position == version.position);
  EXPECT_EQ(ToKeyValue("k", decoded), ToKeyValue("k", version));
  EXPECT_EQ(decoded.value, "\xff");
}

TEST(FormatTest, AnEmptyValueIsNotOneKeptElsewhere) {
  const std::string empty = Encode(Version{.version = 1, .value = ""});
  EXPECT_EQ(Must(DecodeVersion(empty)).value, "");
  const std::string elsewhere = Encode(Version{.version = 1, .value_bytes = 5000});
  EXPECT_EQ(Must(DecodeVersion(elsewhere)).value, std::nullopt);
  EXPECT_EQ(Must(DecodeVersion(elsewhere)).value_bytes, 5000);
}

TEST(FormatTest, ALogRecordRoundTrips) {
  const std::string key = "\0\xff"s;
  for (const std::optional<Position> replaced : {std::optional<Position>(), {{Revision(5), 0}}}) {
    const LogRecord record{key, kVersion, replaced, 7};
    const std::string bytes = Encode(record);
    const LogRecord decoded = Must(DecodeLogRecord(kAt, bytes));
    EXPECT_EQ(ToKeyValue(decoded.key, decoded.version), ToKeyValue(record.key, record.version));
    EXPECT_EQ(decoded.version.value.value_or(""), record.version.value.value_or(""));
    EXPECT_TRUE(decoded.replaced == replaced);
    EXPECT_EQ(decoded.replaced_value_bytes, 7);
  }
}

TEST(FormatTest, ALeaseRoundTrips) {
  for (const std::optional<std::chrono::milliseconds> deadline :
       {std::optional<std::chrono::milliseconds>(), {0ms}, {kMost * 1ms}}) {
    const LeaseRecord decoded =
        Must(DecodeLeaseRecord(Encode(LeaseRecord{LeaseId(-1), 9'000'000'000s, deadline})));
    EXPECT_EQ(decoded.id, LeaseId(-1));
    EXPECT_EQ(decoded.ttl, 9'000'000'000s);
    EXPECT_EQ(decoded.deadline, deadline);
  }
}

TEST(FormatTest, TheStateRoundTrips) {
  EXPECT_EQ(Encode(Must(DecodeStoreState(Encode(kState)))), Encode(kState));
  EXPECT_EQ(Must(DecodeStoreState(Encode(StoreState()))).compacted, Revision(-1));
}

TEST(FormatTest, LogKeysSortByPosition) {
  std::vector<std::string> keys;
  for (const int64_t revision : std::vector<int64_t>{1, 127, 128, 255, 256, kMost}) {
    for (const int64_t index : {0, 255, 256}) {
      const Position position{Revision(revision), index};
      keys.push_back(LogKey(position));
      EXPECT_TRUE(Must(DecodeLogKey(keys.back())) == position);
    }
  }
  EXPECT_TRUE(std::ranges::is_sorted(keys));
}

TEST(FormatTest, NoKeysHistoryLiesWithinAnothers) {
  const std::vector<std::string> keys = {"a", "a\0"s, "a\xff", "a" + LogKey(kAt),
                                         std::string(129, 'a')};
  for (const std::string& a : keys) {
    for (const std::string& b : keys) {
      EXPECT_EQ(HistoryKey(a, kAt).starts_with(HistoryPrefix(b)), a == b);
    }
  }
}

TEST(FormatTest, ARecordCutShortIsDataLoss) {
  const auto each_cut = [](const std::string& bytes, auto decode) {
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_CODE(decode(bytes.substr(0, size)), kDataLoss) << size << " bytes";
    }
  };
  each_cut(LogKey(kAt), DecodeLogKey);
  each_cut(Encode(Version{.position = kAt, .value_bytes = 5000}), DecodeVersion);
  each_cut(Encode(LeaseRecord{LeaseId(-1), 300s}), DecodeLeaseRecord);
  each_cut(Encode(kState), DecodeStoreState);
  each_cut(Encode(LogRecord{"key"}), [](std::string_view b) { return DecodeLogRecord(kAt, b); });

  const std::string with_value = Encode(kVersion);
  EXPECT_CODE(DecodeVersion(with_value.substr(0, with_value.size() - 1)), kDataLoss);
}

TEST(FormatTest, ALogRecordWithNeitherTimeNorKeyIsDataLoss) {
  // The key's size is a zero that takes two bytes, so it does not pass for the mark of a time.
  EXPECT_CODE(DecodeLogRecord(kAt, "\x80" + Encode(LogRecord{""})), kDataLoss);
}

TEST(FormatTest, TrailingBytesAndEndlessNumbersAreDataLoss) {
  EXPECT_CODE(DecodeLogKey(LogKey(kAt) + "x"), kDataLoss);
  EXPECT_CODE(DecodeVersion(Encode(kVersion) + "x"), kDataLoss);
  EXPECT_CODE(DecodeLeaseRecord(Encode(LeaseRecord{LeaseId(1), 2s, 3ms}) + "x"), kDataLoss);
  EXPECT_CODE(DecodeStoreState(Encode(kState) + "x"), kDataLoss);
  EXPECT_CODE(DecodeLeaseRecord(std::string(10, '\xff') + "\1\1"), kDataLoss);
}

}  // namespace
}  // namespace skiff
