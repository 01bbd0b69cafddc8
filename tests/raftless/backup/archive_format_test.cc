// The bytes of version 1 of the archive, spelled out from docs/storage-format.md. Released archives
// hold them, so they must never change.

#include <zstd.h>

#include <string>

#include "raftless/backup/archive/format.h"
#include "support/status.h"

namespace skiff {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

// Bytes with the top bit set would show a dependence on the signedness of char.
const std::string kId = "\xf1\x02\x03\x04\x05\x06\x07\x88"s;
const std::string kPointBytes = "\x07\xac\x02\x80\x80\x80\x80\x80\x20"s;
const std::string kTimelineBytes = kPointBytes + "\x01" + kPointBytes + "\0\0\0\0\0\0\0\xff"s;
const std::string kRowBytes = "\x02\x01\xff\x01v"s + "\x09\x01l";

constexpr ArchivePoint kPoint{7, Revision(300), Timestamp(0x100'0000'0000ms)};
constexpr Timeline kTimeline{2, 0xf102030405060788, kPoint, {1, kPoint, 0xff}};
constexpr Base kBase{kTimeline, 5, 4, kPoint, 1, 2, 3};

std::string Header(const std::string& name, char version = 1) {
  return "skiff archive\n"s + version + static_cast<char>(name.size()) + name + kId;
}

std::string ContentsOf(const ArchiveObject& object) {
  std::string contents(ZSTD_getFrameContentSize(object.bytes.data(), object.bytes.size()), '\0');
  EXPECT_EQ(
      ZSTD_decompress(contents.data(), contents.size(), object.bytes.data(), object.bytes.size()),
      contents.size());
  return contents;
}

TEST(ArchiveFormatTest, ATimelineABaseAndAPartHaveTheDocumentedBytes) {
  const ArchiveObject timeline = Encode(kTimeline);
  EXPECT_EQ(ContentsOf(timeline), Header("timelines/000002") + kTimelineBytes);
  EXPECT_EQ(Encode(Must(DecodeTimeline(timeline))).bytes, timeline.bytes);

  const ArchiveObject base = Encode(kBase);
  EXPECT_EQ(ContentsOf(base), Header("bases/000002-000000000005") + kTimelineBytes + "\x04" +
                                  kPointBytes + "\x01\x02\x03");
  EXPECT_EQ(Encode(Must(DecodeBase(base))).bytes, base.bytes);

  const ArchiveObject part = EncodePart(kBase, 1, kRowBytes);
  EXPECT_EQ(ContentsOf(part), Header("parts/000002-000000000005-00000001") + kRowBytes);
  EXPECT_EQ(Must(DecodePart(part, kBase)), kRowBytes);
}

TEST(ArchiveFormatTest, ASegmentHasTheDocumentedBytes) {
  IndexedBatch writes;
  writes.Put(Table::kKeys, "\xff", "v");
  writes.Delete(Table::kLeases, "l");
  std::string commits;
  AppendCommit(commits, kPoint, writes);
  EXPECT_EQ(commits, kPointBytes + "\0\0\0\0\0\0\0\x08"s + kRowBytes);

  const ArchiveObject object =
      Encode(kTimeline, {6, 4, 5, kPoint, Timestamp(1ms), Timestamp(2ms)}, commits);
  EXPECT_EQ(ContentsOf(object), Header("segments/000002-000000000006") + "\x04\x05" + kPointBytes +
                                    "\x01\x02\x19" + commits);
  const Segment read = Must(DecodeSegment(object, kTimeline));
  EXPECT_EQ(Encode(kTimeline, read, read.commits).bytes, object.bytes);
}

TEST(ArchiveFormatTest, ALaterVersionIsRefusedAndIsNotTakenForDamage) {
  const std::string contents = Header("timelines/000002", /*version=*/2) + "anything";
  std::string bytes(ZSTD_compressBound(contents.size()), '\0');
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), contents.data(), contents.size(), 1));
  const absl::Status refusal = DecodeTimeline({{ObjectKind::kTimeline, 2}, bytes}).status();
  EXPECT_CODE(refusal, kFailedPrecondition);
  EXPECT_THAT(std::string(refusal.message()), testing::HasSubstr("format version is 2"));
}

}  // namespace
}  // namespace skiff
