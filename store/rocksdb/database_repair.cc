// The parts of Database that deal with damage.

#include <absl/strings/match.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_reader.h>

#include <algorithm>
#include <optional>

#include "store/base/coding.h"
#include "store/base/status_macros.h"
#include "store/rocksdb/database.h"
#include "store/rocksdb/disk_space.h"
#include "store/rocksdb/rocksdb_options.h"
#include "store/rocksdb/wal_deletion_marks.h"

namespace skiff {
namespace {

// A sorted file's footer has no checksum, and RocksDB believes the format that it names.
bool NamesOurFormat(rocksdb::Env& env, const std::string& table) {
  constexpr uint64_t kFromEnd = 12;
  uint64_t size = 0;
  std::unique_ptr<rocksdb::RandomAccessFile> file;
  char bytes[4];
  rocksdb::Slice format;
  return env.GetFileSize(table, &size).ok() && size >= kFromEnd &&
         env.NewRandomAccessFile(table, &file, {}).ok() &&
         file->Read(size - kFromEnd, sizeof bytes, &format, bytes).ok() &&
         LittleEndian(format.ToStringView()) == kTableFormat;
}

// Returns the first of the sorted files whose footer is damaged, or an empty string.
std::string FindUnopenable(rocksdb::Env& env, const std::vector<std::string>& tables) {
  rocksdb::Options options;
  options.env = &env;
  for (const std::string& table : tables) {
    if (env.FileExists(table).IsNotFound()) continue;
    if (!NamesOurFormat(env, table) || rocksdb::SstFileReader(options).Open(table).IsCorruption()) {
      return table;
    }
  }
  return "";
}

std::vector<std::string> FilesEndingWith(const char* suffix, rocksdb::Env& env,
                                         const std::filesystem::path& directory) {
  std::vector<std::string> names;
  env.GetChildren(directory, &names).PermitUncheckedError();
  std::erase_if(names, [suffix](const std::string& name) { return !name.ends_with(suffix); });
  std::ranges::sort(names);
  for (std::string& name : names) name = directory / name;
  return names;
}

// Moves `it` to the first readable key beyond the damage that follows `last`. No index says where
// the damage ends, so this tries ever longer leaps, and then walks back as far as it can.
// False if there is no such key.
bool SkipDamage(rocksdb::Iterator& it, const std::string& last) {
  for (std::string target = last + '\0'; !it.status().ok();) {
    while (target.ends_with('\xff')) target.pop_back();
    if (target.empty()) {
      it.SeekToLast();
      break;
    }
    ++target.back();
    it.Seek(target);
  }
  if (it.status().ok() && !it.Valid()) it.SeekToLast();
  std::optional<std::string> first;
  for (; it.Valid() && it.key().compare(last) > 0; it.Prev()) first = it.key().ToString();
  if (first) it.Seek(*first);
  return first && it.Valid();
}

}  // namespace

absl::Status Database::Explain(const rocksdb::Status& status) const {
  if (!status.IsCorruption() || absl::StrContains(status.ToString(), ".sst"))
    return FromRocksDb(status);
  std::call_once(searched_, [this] {
    unopenable_ = FindUnopenable(*env_, FilesEndingWith(".sst", *env_, path_));
  });
  if (unopenable_.empty()) return FromRocksDb(status);
  return absl::DataLossError("corruption in " + unopenable_ + ": " + status.ToString());
}

absl::Status Database::Repair(const std::filesystem::path& path) {
  const int64_t base_file_bytes = BaseFileBytes(path);
  rocksdb::DBOptions options = DatabaseOptions({}, base_file_bytes);
  const auto families = ColumnFamilies({}, base_file_bytes);
  // RocksDB's repair would drop every batch in the WAL that touches a column family without files.
  // So the WAL files are renamed out of its way, and come back under numbers that make them the
  // newest.
  rocksdb::Env& env = *options.env;
  const std::vector<std::string> wals = FilesEndingWith(".log", env, path);
  for (const std::string& wal : wals) SKIFF_TRY(FromRocksDb(env.RenameFile(wal, wal + ".aside")));
  RemoveWalDeletionMarks(env, path);
  SKIFF_TRY(FromRocksDb(rocksdb::RepairDB(path, options, families)));
  SKIFF_TRY(Open(path, {}, Mode::kCreate));  // This creates the missing column families.
  for (int64_t number = 1LL << 40; const std::string& wal : wals) {
    SKIFF_TRY(
        FromRocksDb(env.RenameFile(wal + ".aside", path / (std::to_string(number++) + ".log"))));
  }
  return absl::OkStatus();
}

absl::Status Database::VerifyChecksums() const {
  std::vector<rocksdb::LiveFileMetaData> files;
  db_->GetLiveFilesMetaData(&files);
  for (const rocksdb::LiveFileMetaData& file : files) {
    const std::string table = path_ / file.relative_filename;
    if (FindUnopenable(*env_, {table}).empty()) continue;
    return absl::DataLossError("corruption in " + table + ": its footer is damaged");
  }
  return Explain(db_->VerifyChecksum());
}

absl::Status Database::ScanAroundDamage(Table table, Tables::Visitor visit,
                                        absl::FunctionRef<void(const absl::Status&)> report) const {
  const std::unique_ptr<rocksdb::Iterator> it(db_->NewIterator({}, family(table)));
  std::string last;
  it->SeekToFirst();
  while (true) {
    for (; it->Valid(); it->Next()) {
      last = it->key().ToString();
      SKIFF_TRY(visit(last, it->value().ToStringView()));
    }
    if (it->status().ok()) return absl::OkStatus();
    report(FromRocksDb(it->status()));
    if (!SkipDamage(*it, last)) return absl::OkStatus();
  }
}

}  // namespace skiff
