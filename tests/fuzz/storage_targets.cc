#include <skiff/node.h>

#include <fstream>
#include <iterator>

#include "lease/machine_id/machine_keys.h"
#include "raftless/backup/snapshot_file.h"
#include "store/base/check.h"
#include "store/mvcc/format.h"
#include "store/offline/verify.h"
#include "store/rocksdb/wal_check.h"
#include "store/store.h"
#include "support/temp_dir.h"
#include "targets.h"

namespace skiff::fuzz {
namespace {

std::string Contents(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// What decodes must survive being written and read again.
template <typename Decode>
bool RoundTrips(std::string_view input, Decode decode) {
  const auto first = decode(input);
  if (!first.ok()) return false;
  const std::string encoded = Encode(*first);
  SKIFF_CHECK(Encode(decode(encoded).value()) == encoded);
  return true;
}

bool Records(std::string_view input) {
  const bool accepted[] = {
      RoundTrips(input, DecodeVersion), RoundTrips(input, DecodeLeaseRecord),
      RoundTrips(input, DecodeStoreState),
      RoundTrips(input, [](std::string_view bytes) { return DecodeLogRecord({}, bytes); }),
      DecodeMachineLease({.value = std::string(input)}).ok()};
  return std::ranges::count(accepted, true) > 0;
}

std::vector<std::string> RecordSeeds() {
  const Version version{{Revision(9), 1}, Revision(3), 2, LeaseId(7), 5, "value"};
  return {Encode(version), Encode(LogRecord{"key", version, Position{Revision(3)}, 4}),
          Encode(LeaseRecord{LeaseId(7), std::chrono::seconds(60)}), Encode(StoreState()),
          EncodeMachineLease({.name_space = "n", .instance = {"i"}, .version = 1})};
}

bool Log(std::string_view input) {
  const absl::StatusOr<size_t> length = IntactLength(input);
  if (!length.ok()) return false;
  SKIFF_CHECK(IntactLength(input.substr(0, *length)).value() == *length);
  SKIFF_CHECK(IntactLength(input, /*last_sequence=*/2).value() <= *length);
  return true;
}

std::vector<std::string> LogSeeds() {
  const TempDir directory;
  const auto store = Store::Open(directory.path(), {}).value();
  for (const int size : {1, 600, 33'000, 1}) {
    Batch batch = store->NewBatch();
    batch.PutRecord("record", std::string(size, 'v'));
    SKIFF_CHECK(store->Commit(std::move(batch)).ok());
  }
  std::vector<std::string> logs;
  for (const auto& file : std::filesystem::directory_iterator(directory.path() / "db")) {
    if (file.path().extension() == ".log" || file.path().stem().string().starts_with("MANIFEST")) {
      logs.push_back(Contents(file.path()));
    }
  }
  return logs;
}

// The digest is cut off, since no changed input would get past it.
bool Snapshot(std::string_view input) {
  const TempDir directory;
  const std::filesystem::path path = directory.path() / "snapshot";
  std::ofstream(path, std::ios::binary) << input.substr(0, input.size() / 512 * 512);
  const auto file = SnapshotFile::Open(path);
  if (!file.ok() || !(*file)->Summarise().ok()) return false;
  const std::filesystem::path store = directory.path() / "store";
  if (!SnapshotFile::Open(path).value()->Restore(store, {}).ok()) return false;
  SKIFF_CHECK(VerifyStore(store).ok());
  return true;
}

std::vector<std::string> SnapshotSeeds() {
  const TempDir directory;
  const auto node = Node::Open(directory.path() / "store").value();
  const LeaseId lease = node->Grant(std::chrono::hours(1)).value().id;
  for (int i = 0; i < 400; ++i)
    SKIFF_CHECK(node->Put(std::to_string(i % 7), "value", i % 2 ? lease : LeaseId()).ok());
  SKIFF_CHECK(node->Delete("3").ok() && node->Compact({Revision(3)}).ok());
  SKIFF_CHECK(node->SaveSnapshot(directory.path() / "snapshot").ok());
  return {Contents(directory.path() / "snapshot")};
}

}  // namespace

std::vector<Target> StorageTargets() {
  return {{"records", Records, RecordSeeds},
          {"log", Log, LogSeeds},
          {"snapshot", Snapshot, SnapshotSeeds}};
}

}  // namespace skiff::fuzz
