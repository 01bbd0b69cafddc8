// Which node may write to an archive, and what clients see when another takes over.

#include <skiff/lock.h>

#include "backup/archive_fixture.h"
#include "raftless/engine.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::SizeIs;

std::string MessageOf(const auto& outcome) { return std::string(StatusOf(outcome).message()); }

class TakeoverTest : public ArchiveFixture {
 protected:
  TakeoverTest() { options_.backup.restore_if_empty = true; }

  // Starts a node that has the key "shared", and gives a copy of its data directory.
  fs::path StartWithACopy() {
    Start();
    PutAndSend("shared");
    Stop();
    fs::path copy = NewPath();
    fs::copy(data_, copy, fs::copy_options::recursive);
    Start();
    return copy;
  }
};

TEST_F(TakeoverTest, AnotherStoreIsRefusedAndNoEmptyOneIsMade) {
  Start();
  PutAndSend("a");
  const fs::path other = NewPath();
  EXPECT_THAT(MessageOf(OpenOther(other)), HasSubstr("holds no store"));
  EXPECT_FALSE(fs::exists(other));
  Must(Node::Open(other));
  EXPECT_THAT(MessageOf(OpenOther(other, /*restore_if_empty=*/true)), HasSubstr("another store"));
  PutAndSend("b");
  EXPECT_THAT(Restored(), ElementsAre(Key("a"), Key("b")));
}

TEST_F(TakeoverTest, ACopyOfTheDataDirectoryCannotMixIn) {
  const fs::path copy = StartWithACopy();
  {
    const auto twin = Must(OpenOther(copy));
    PutAndSend("first");
    Must(twin->Put("twin", "v"));
  }
  EXPECT_THAT(MessageOf(OpenOther(copy)), HasSubstr("has changes that this store lacks"));
  PutAndSend("second");
  EXPECT_THAT(Restored(), ElementsAre(Key("first"), Key("second"), Key("shared")));
}

TEST_F(TakeoverTest, ACopyThatWasRefusedStaysSoAfterItHasOvertakenTheArchive) {
  const fs::path copy = StartWithACopy();
  {
    const auto twin = Must(OpenOther(copy));
    PutAndSend("first");
    for (int i = 0; i < 10; ++i) Must(twin->Put("twin", "v"));
    Must(twin->Compact({Must(twin->Put("twin", "v")).revision, /*physical=*/true}));
  }
  EXPECT_THAT(MessageOf(OpenOther(copy)), HasSubstr("has changes that this store lacks"));
  Stop();
  EXPECT_THAT(Restored(), ElementsAre(Key("first"), Key("shared")));

  fs::remove_all(root_);
  fs::create_directory(root_);
  for (int start = 0; start < 2; ++start) Must(OpenOther(copy));
  EXPECT_THAT(Restored(), ElementsAre(Key("shared"), Key("twin")));
}

TEST_F(TakeoverTest, ARefusalNamesTheFileThatKeepsItUpAndDeletingThatEndsIt) {
  StartWithACopy();
  Stop();
  const fs::path own = NewPath();
  const fs::path copy = NewPath();
  fs::copy(root_, own, fs::copy_options::recursive);
  fs::copy(data_, copy, fs::copy_options::recursive);
  Start();
  PutAndSend("first");
  Stop();
  EXPECT_CODE(OpenOther(copy), kFailedPrecondition);

  fs::remove_all(root_);
  fs::rename(own, root_);
  const std::string refusal = MessageOf(OpenOther(copy));
  EXPECT_THAT(refusal, HasSubstr("Delete that file"));
  for (const fs::directory_entry& entry : fs::directory_iterator(copy)) {
    const fs::path& file = entry.path();
    if (!file.filename().string().starts_with("DIVERGED-")) continue;
    EXPECT_THAT(refusal, HasSubstr(file.string()));
    fs::remove(file);
  }
  EXPECT_OK(OpenOther(copy));
}

TEST_F(TakeoverTest, TheOldNodeStopsWritingOnceItSeesTheFence) {
  Start();
  const LeaseId lease = Must(node_->Grant(1'000'000s)).id;
  PutAndSend("a");
  {
    const auto successor = Must(OpenOther(NewPath(), /*restore_if_empty=*/true));
    Must(successor->Put("new", "v"));
  }
  Must(node_->Put("too late", "v"));
  RunUntil([&] { return stats().is_fenced; });
  EXPECT_CODE(node_->Put("later", "v"), kUnavailable);
  EXPECT_CODE(node_->KeepAlive(lease), kUnavailable);
  EXPECT_OK(node_->Get("a"));
  EXPECT_THAT(Restored(), ElementsAre(Key("a"), Key("new")));
  EXPECT_THAT(Restored({.timeline = 1}), ElementsAre(Key("a")));

  EXPECT_THAT(MessageOf(TryStart()), HasSubstr("another node has taken over"));
  objects_->Fail();
  EXPECT_CODE(TryStart(), kUnavailable);
}

TEST_F(TakeoverTest, WhatArrivesDuringTheRestoreIsTakenIn) {
  Start();
  PutAndSend("a");
  bool has_written = false;
  const auto write_once = [&](int64_t, int64_t) {
    if (!std::exchange(has_written, true)) PutAndSend("meanwhile");
  };
  EXPECT_THAT(Restored({.take_over = true, .progress = write_once}), Contains(Key("meanwhile")));
  EXPECT_TRUE(Survey().timelines.at(0).is_fenced);
}

TEST_F(TakeoverTest, OfTwoRestoresOnlyTheFirstToStartTakesOver) {
  Start();
  PutAndSend("a");
  Stop();
  Must(Restore());
  const fs::path first = restored_;
  Must(Restore());
  EXPECT_FALSE(Survey().timelines.at(0).is_fenced);
  Must(OpenOther(first));
  EXPECT_THAT(MessageOf(OpenOther(restored_)), HasSubstr("another node has taken over"));
  EXPECT_THAT(Survey().timelines, SizeIs(2));
}

TEST_F(TakeoverTest, AnArchiveThatIsUnreachableOrDamagedStopsTheStartAndFencesNobody) {
  Start();
  PutAndSend("a");
  LoseMachine();
  objects_->Fail();
  EXPECT_CODE(TryStart(), kUnavailable);
  objects_->Heal();
  fs::resize_file(PathOf(ObjectKind::kPart, 1, 1), 10);
  EXPECT_CODE(TryStart(), kDataLoss);
  EXPECT_FALSE(Survey().timelines.at(0).is_fenced);
  for (const char* folder : {"timelines", "bases"}) fs::remove_all(root_ / folder);
  EXPECT_CODE(TryStart(), kDataLoss);
  EXPECT_FALSE(fs::exists(data_));
}

TEST_F(TakeoverTest, ANodeThatDiesBeforeItsFirstBaseLeavesWhatItStartedFrom) {
  Start();
  PutAndSend("a");
  LoseMachine();
  objects_->Fail("bases/000002");
  Start();
  const Revision issued = Must(node_->Put("lost", "v")).revision;
  LoseMachine();
  EXPECT_THAT(Restored(), ElementsAre(Key("a")));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("timeline 2 has no base")));
  Start();
  EXPECT_GT(revision(), issued);
  EXPECT_EQ(stats().timeline, 3);
}

TEST_F(TakeoverTest, ClientsThatSawLostWritesAreNotMisled) {
  Start();
  const LeaseId lease = Must(node_->Grant(1000s)).id;
  const Revision kept = PutAndSend("kept");
  Start();  // This checkpoints the lease, with less than its TTL left.
  clock_.Advance(500s);
  PutAndSend("later");
  objects_->Fail();
  const Revision lost = Must(node_->Put("lost", "v")).revision;
  clock_.Advance(900ms);
  const Timestamp time = Must(node_->Time()).now;
  LoseMachine();
  clock_.StepWall(-1h);
  Start();

  EXPECT_EQ(Must(node_->Get("kept"))->mod_revision, kept);
  EXPECT_GT(revision(), lost);
  EXPECT_ERROR(Must(node_->Watch({.keys = "lost", .start_revision = lost + 1}))->Next(kTimeout),
               kCompacted);
  EXPECT_GE(Must(node_->TimeToLive(lease)).remaining, 999s);
  const TimeResponse now = Must(node_->Time());
  EXPECT_GE(now.now, time);
  EXPECT_GE(now.watermark_floor, time + 30s);
}

TEST_F(TakeoverTest, ALockFromTheLostSecondHasTwoHoldersButOnlyTheNewOneCanAct) {
  Start();
  PutAndSend("a");
  objects_->Fail();
  const ManualClock holders_clock;
  const LockOptions options{.timeout = 0s, .clock = &holders_clock};
  const auto old_holder = Must(Lock::Acquire(*node_, "lock", options));

  const auto successor = Must(OpenOther(NewPath(), /*restore_if_empty=*/true));
  const auto new_holder = Must(Lock::Acquire(*successor, "lock", options));
  EXPECT_OK(old_holder->status());
  EXPECT_FALSE(Must(successor->Txn({.when = {old_holder->IsHeld()}})).succeeded);
  EXPECT_TRUE(Must(successor->Txn({.when = {new_holder->IsHeld()}})).succeeded);
  EXPECT_GT(new_holder->fencing_token(), old_holder->fencing_token());
}

TEST_F(TakeoverTest, AnOldTimelineIsPrunedToItsFence) {
  options_.backup.retention = 1h;
  Start();
  PutAndSend("a");
  LoseMachine();
  Start();
  PutAndSend("b");
  EXPECT_THAT(Restored({.timeline = 1}), ElementsAre(Key("a")));
  clock_.Advance(2h);
  RunUntil([&] { return Must(archive_.List(ObjectKind::kSegment, 1)).size() == 1; });
  const ArchiveSurvey survey = Survey();
  EXPECT_TRUE(survey.timelines.at(0).is_fenced);
  EXPECT_THAT(survey.timelines.at(0).spans, SizeIs(0));
  EXPECT_THAT(survey.damage, SizeIs(0));
  EXPECT_THAT(Restored(), ElementsAre(Key("a"), Key("b")));
}

}  // namespace
}  // namespace skiff
