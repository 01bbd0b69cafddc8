#include "raftless/backup/archive/attach.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "store/base/crc32c.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr char kAdvice[] =
    "; back up to a new place, or restore from this one into an empty directory";

absl::Status TakenOver(const Archive& archive) {
  return absl::AbortedError(absl::StrCat("another node has taken over ", archive.location(),
                                         ", so this store is out of date", kAdvice));
}

absl::StatusOr<Origin> LoadOrigin(const Store& store) {
  const std::shared_ptr<const ReadView> view = store.view();
  SKIFF_ASSIGN(const auto bytes, view->reader().FindRecord(kOriginRecord));
  return bytes ? DecodeOrigin(*bytes) : Origin();
}

// Gives the timeline that the store has, or may start.
absl::StatusOr<Timeline> ChooseTimeline(const Archive& archive, const Store& store,
                                        const ArchivePoint& known, const ArchiveWarning& warn) {
  const uint64_t id = store.view()->state.timeline;
  SKIFF_ASSIGN(const std::vector<Timeline> timelines, archive.Timelines(warn));
  if (timelines.empty()) return Timeline{1, id, known};
  const Timeline& newest = timelines.back();
  if (newest.id == id) return newest;

  SKIFF_ASSIGN(const Origin origin, LoadOrigin(store));
  if (origin.timeline != 0 && origin.newest_id == newest.id) {
    SKIFF_TRY(archive.Fence(newest));
    return Timeline{newest.number + 1, id, known, origin};
  }
  const auto is_ours = [&](const Timeline& old) {
    return old.id == id || old.id == origin.newest_id;
  };
  if (std::ranges::any_of(timelines, is_ours)) return TakenOver(archive);
  return absl::FailedPreconditionError(
      absl::StrCat(archive.location(), " holds the backup of another store", kAdvice));
}

// Creates the timeline's record if there is none. Doing so twice shows that the place can be
// written to, and that it refuses to replace an object, on which all safety from other nodes rests.
absl::Status Claim(const Archive& archive, const Timeline& timeline) {
  const ArchiveObject record = Encode(timeline);
  for (int attempt = 0; attempt < 2; ++attempt) {
    absl::Status status = archive.objects().Create(record.name.path(), record.bytes);
    if (absl::IsAlreadyExists(status)) return absl::OkStatus();
    SKIFF_TRY(status);
  }
  return absl::FailedPreconditionError(
      absl::StrCat(archive.location(), " lets an object be replaced, so two nodes could mix their ",
                   "backups there; the server must support conditional writes (If-None-Match)"));
}

// A copy of the data directory has the same timeline id, and may have gone its own way.
absl::StatusOr<bool> IsInHistory(const Segment& segment, const Store& store,
                                 const ArchivePoint& known) {
  if (segment.last.commit > known.commit || segment.last.revision > known.revision) return false;
  const std::shared_ptr<const ReadView> view = store.view();
  bool is_same = true;
  SKIFF_TRY(view->reader().ForEachChange({segment.last.revision}, [&](const LogRecord& change) {
    is_same = change.version.position.revision != segment.last.revision || !change.time ||
              *change.time == segment.revision_time;
    return ScanControl::kStop;
  }));
  return is_same;
}

}  // namespace

absl::StatusOr<ArchivePlace> Attach(const Archive& archive, Store& store, const ArchivePoint& known,
                                    const ArchiveWarning& warn) {
  SKIFF_ASSIGN(const Timeline wanted, ChooseTimeline(archive, store, known, warn));
  SKIFF_TRY(Claim(archive, wanted));
  // Another node may have been quicker, so look again.
  SKIFF_ASSIGN(const Timeline timeline,
               ChooseTimeline(archive, store, known, [](const std::string&) {}));
  if (timeline.number != wanted.number) return TakenOver(archive);

  SKIFF_ASSIGN(Archive::End end, archive.FindEnd(timeline));
  if (end.is_fenced) return TakenOver(archive);
  ArchivePlace place{timeline, end.number};
  // A store that goes on to overtake its copy, and compacts, no longer shows that they differ.
  const std::string diverged =
      absl::StrFormat("DIVERGED-%08x", Crc32c().Add(archive.location()).Finish());
  DataDirectory& directory = store.directory();
  if (!end.segment) {
    if (directory.HasFlag(diverged)) SKIFF_TRY(directory.ClearFlag(diverged));
    return place;
  }
  SKIFF_ASSIGN(const bool is_in_history, IsInHistory(*end.segment, store, known));
  if (!is_in_history || directory.HasFlag(diverged)) {
    std::string message = absl::StrCat(
        archive.location(), " has changes that this store lacks, up to ",
        Describe(end.segment->last),
        ". Either this is an old copy of the store, or a copy of it backs up there too", kAdvice);
    directory.SetFlag(diverged).IgnoreError();
    if (directory.HasFlag(diverged)) {
      absl::StrAppend(&message, ". The file ", (directory.path() / diverged).string(),
                      " records this, and keeps the archive refused until it has been emptied. "
                      "Delete that file only if this store's own backup has since been put there");
    }
    return absl::FailedPreconditionError(message);
  }

  if (end.segment->number != end.number || std::ssize(end.since_base) != end.number - end.base) {
    warn(absl::StrCat(archive.location(), " has lost segments, so a new base will be written"));
    return place;
  }
  if (end.segment->last.commit != known.commit || end.base < end.segment->run) return place;
  const absl::StatusOr<Base> base = archive.ReadBase(timeline.number, end.base);
  if (absl::IsDataLoss(base.status())) {
    warn(absl::StrCat(base.status().message(), ", so a new base will be written"));
    return place;
  }
  SKIFF_ASSIGN(place.base, base);
  place.since_base = std::move(end.since_base);
  return place;
}

}  // namespace skiff
