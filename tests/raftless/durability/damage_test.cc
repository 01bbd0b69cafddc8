// Flipped bytes, and what verify and salvage make of them.

#include <absl/strings/match.h>
#include <skiff/machine_lease_manager.h>

#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "fixture.h"
#include "raftless/backup/restore.h"
#include "raftless/engine.h"
#include "store/offline/verify.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

using Contents = std::map<std::string, KeyValue>;

absl::StatusOr<Contents> Read(Kv& kv) {
  SKIFF_ASSIGN(const std::vector<KeyValue> kvs, kv.List("k"));
  Contents contents;
  for (const KeyValue& found : kvs) contents[found.key] = found;
  return contents;
}

// The store has tables, and as after a crash, a write-ahead log. Every tenth value is large.
class DamageTest : public NodeFixture {
 protected:
  static constexpr int kKeys = 600;

  DamageTest() {
    Start();
    lease_ = Must(node_->Grant(1h)).id;
    for (int i = 0; i < kKeys + 100; ++i) {
      if (i == kKeys) Start();
      std::string value(i % 10 == 0 ? 2000 : 100, '\0');
      std::ranges::generate(value, std::ref(random_));
      Must(node_->Put("k" + std::to_string(1000 + i * 7 % kKeys), value,
                      i % 3 ? lease_ : LeaseId()));
    }
    contents_ = Must(Read(*node_));
    revision_ = revision();
    Crash();
  }

  std::vector<fs::path> Files(const std::string& part) const {
    std::vector<fs::path> files;
    for (const fs::directory_entry& file : fs::directory_iterator(directory_.path() / "db")) {
      const std::string name = file.path().filename();
      if (absl::StrContains(name, part) && file.file_size() > 0) files.push_back(file.path());
    }
    std::ranges::sort(files, std::greater(),
                      [](const fs::path& file) { return fs::file_size(file); });
    return files;
  }

  // A fresh copy of the store, with bits of one byte flipped.
  fs::path Damaged(const fs::path& file, uint64_t offset, int bits = 0x10) {
    fs::path copy = scratch_.path() / "damaged";
    fs::remove_all(copy);
    fs::create_directory(copy);
    for (const char* name : {"FORMAT", "db"}) fs::copy(directory_.path() / name, copy / name);
    std::fstream stream(copy / "db" / file.filename(),
                        std::ios::in | std::ios::out | std::ios::binary);
    const int byte = stream.seekg(static_cast<std::streamoff>(offset)).get();
    stream.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ bits));
    return copy;
  }

  // The damage must be reported with the file's name, unless it changes no answer. True if
  // reported.
  bool Check(const fs::path& file, uint64_t offset) {
    const int bits = 1 << random_() % 8;
    SCOPED_TRACE(testing::Message() << file << " at " << offset << " with " << bits);
    const fs::path copy = Damaged(file, offset, bits);
    const absl::Status verified = VerifyStore(copy).status();
    const auto node = Node::Open(copy);
    const absl::StatusOr<Contents> contents = node.ok() ? Read(**node) : node.status();
    EXPECT_TRUE(!contents.ok() || *contents == contents_);
    EXPECT_TRUE(contents.ok() || !verified.ok());
    for (const absl::Status& status : {verified, contents.status()}) {
      if (status.ok()) continue;
      EXPECT_CODE(status, kDataLoss) << status;
      EXPECT_THAT(std::string(status.message()), HasSubstr(file.filename()));
    }
    return !verified.ok();
  }

  void FlipBytes(int count) {
    int flips = 0;
    int reported = 0;
    for (const char* kind : {".log", "MANIFEST", "CURRENT", ".sst"}) {
      for (const fs::path& file : Files(kind)) {
        const uint64_t size = fs::file_size(file);
        for (int i = 0; i < count && !HasFailure(); ++i, ++flips) {
          // Half fall near the end, where a WAL could pass for torn and a table has its index.
          const uint64_t offset =
              size - 1 - random_() % (i % 2 ? size : std::min<uint64_t>(size, 400));
          const bool found = Check(file, offset);
          EXPECT_TRUE(found || file.extension() == ".sst") << file << " at " << offset;
          reported += found ? 1 : 0;
        }
      }
    }
    std::cout << flips << " flips, " << reported << " reported, the rest harmless\n";
  }

  // Salvages `damaged`, and opens the copy.
  Contents SalvageAndRead(const fs::path& damaged) {
    const fs::path copy = scratch_.path() / "copy";
    Must(Salvage(damaged, copy, {.bump_revision = 1000, .mark_compacted = true},
                 [&](const std::string& loss) { losses_.push_back(loss); }));
    EXPECT_OK(VerifyStore(copy));
    node_ = Must(Node::Open(copy));
    EXPECT_GT(revision(), revision_);
    EXPECT_ERROR(node_->Range({.keys = "k", .revision = revision_}), kCompacted);
    EXPECT_OK(node_->Revoke(Must(node_->Grant(1h)).id));
    return Must(Read(*node_));
  }

  ~DamageTest() override { Stop(); }

  std::mt19937 random_{1};
  TempDir scratch_;
  LeaseId lease_;
  Contents contents_;
  Revision revision_;
  std::vector<std::string> losses_;
};

using DamageSlowTest = DamageTest;

TEST_F(DamageTest, AFlippedBitIsReportedOrHarmless) { FlipBytes(12); }
TEST_F(DamageSlowTest, AFlippedBitIsReportedOrHarmless) { FlipBytes(400); }

TEST_F(DamageTest, ALengthThatPointsPastTheEndIsNoTornWrite) {
  const fs::path log = Files(".log").at(0);
  ASSERT_LT(fs::file_size(log), 64 << 10);
  // The first record of the last block, whose length has its high byte here.
  EXPECT_CODE(Node::Open(Damaged(log, (fs::file_size(log) & 0x8000) + 5, 0x78)), kDataLoss);
}

TEST_F(DamageTest, AManifestThatHasLostItsEndIsNoTornWrite) {
  // The first start flushes the WAL to sorted files, and so does the stop, each with edits of its
  // own.
  Start();
  Must(node_->Put("k", "last"));
  contents_ = Must(Read(*node_));
  Stop();
  const fs::path manifest = Files("MANIFEST").at(0);
  for (uint64_t length = fs::file_size(manifest) - 1; length > 40; length -= 23) {
    const fs::path copy = Damaged(manifest, 0, /*bits=*/0);
    fs::resize_file(copy / "db" / manifest.filename(), length);
    EXPECT_THAT(std::string(VerifyStore(copy).status().message()), HasSubstr(manifest.filename()))
        << length;
    EXPECT_CODE(Node::Open(copy), kDataLoss) << length;
  }
  EXPECT_TRUE(SalvageAndRead(scratch_.path() / "damaged") == contents_);
  EXPECT_THAT(losses_, Contains(HasSubstr("auth may be off")));
}

TEST_F(DamageTest, ATableThatNamesAnotherFormatIsDamaged) {
  for (const fs::path& table : Files(".sst")) {
    const absl::Status status = VerifyStore(Damaged(table, fs::file_size(table) - 12, 4)).status();
    EXPECT_THAT(std::string(status.message()), HasSubstr(table.filename()));
  }
}

TEST_F(DamageTest, VerifyWantsAStoppedStoreAndChangesNothing) {
  const std::vector<fs::path> before = Files("");
  EXPECT_EQ(Must(VerifyStore(directory_.path())).live_keys, kKeys);
  EXPECT_EQ(Files(""), before);
  EXPECT_CODE(VerifyStore(scratch_.path()), kFailedPrecondition);
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
  Start();
  EXPECT_CODE(VerifyStore(directory_.path()), kFailedPrecondition);
}

TEST_F(DamageTest, SalvageOfASoundStoreLosesNothingAndHoldsOffMachineIds) {
  const Timestamp before = Clock::System().WallTime();
  EXPECT_TRUE(SalvageAndRead(directory_.path()) == contents_);
  EXPECT_THAT(losses_, IsEmpty());
  EXPECT_THAT(Must(node_->TimeToLive(lease_, true)).keys, Contains("k1007"));
  const auto store = NewMachineLeaseStore(*node_);
  EXPECT_GE(Must(MachineLeaseManager(*store).Acquire("n", {"i"}, 1, 1s)).watermark, before + 30s);
}

TEST_F(DamageTest, SalvageMakesUpForADamagedIndexFromTheLog) {
  const fs::path keys = Files(".sst").at(1);
  EXPECT_TRUE(SalvageAndRead(Damaged(keys, fs::file_size(keys) / 2)) == contents_);
  EXPECT_THAT(losses_, Contains(HasSubstr(keys.filename())));
}

TEST_F(DamageTest, SalvageNamesEachKeyThatItLeavesOut) {
  const fs::path log = Files(".sst").at(0);
  const Contents salvaged = SalvageAndRead(Damaged(log, fs::file_size(log) / 2));
  EXPECT_THAT(losses_, Contains(HasSubstr("the log lacks revisions")));
  EXPECT_LT(salvaged.size(), kKeys);
  // A value is stored once, so those of one 4 KiB block are lost, and no more.
  EXPECT_GT(salvaged.size(), kKeys - 4096 / 200);
  for (const auto& [key, kv] : contents_) {
    if (salvaged.contains(key)) {
      EXPECT_TRUE(salvaged.at(key) == kv) << key;
    } else {
      EXPECT_THAT(losses_, Contains(HasSubstr(key)));
    }
  }
}

TEST_F(DamageTest, SalvageReadsPastDamageInAWriteAheadLog) {
  const fs::path log = Files(".log").at(0);
  const Contents salvaged = SalvageAndRead(Damaged(log, 20'000));
  EXPECT_THAT(losses_, Contains(HasSubstr(log.filename())));
  EXPECT_THAT(losses_, Contains(HasSubstr("the log lacks revisions")));
  EXPECT_EQ(salvaged.size(), kKeys);
  EXPECT_TRUE(
      std::ranges::any_of(salvaged, [&](auto& kv) { return kv.second.mod_revision == revision_; }));
}

TEST_F(DamageTest, SalvageDoesWithoutAManifest) {
  const fs::path manifest = Files("MANIFEST").at(0);
  EXPECT_TRUE(SalvageAndRead(Damaged(manifest, 20)) == contents_);
  EXPECT_THAT(losses_, Contains(HasSubstr(manifest.filename())));
}

TEST_F(DamageTest, SalvageDoesWithoutATableThatCannotBeOpened) {
  const fs::path keys = Files(".sst").at(1);
  EXPECT_TRUE(SalvageAndRead(Damaged(keys, fs::file_size(keys) - 1)) == contents_);
  EXPECT_THAT(losses_, Contains(HasSubstr(keys.filename())));
}

}  // namespace
}  // namespace skiff
