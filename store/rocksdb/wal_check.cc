#include "store/rocksdb/wal_check.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "store/base/coding.h"
#include "store/base/crc32c.h"
#include "store/base/status_macros.h"
#include "store/rocksdb/rocksdb_options.h"
#include "store/rocksdb/wal_deletion_marks.h"

namespace skiff {
namespace {

// A write is one record, or several if it crosses into further blocks. A record is four bytes of
// checksum, two of length, one of type, and its payload.
constexpr size_t kBlockBytes = 32 << 10;
constexpr size_t kHeaderBytes = 7;
enum Type : char { kWhole = 1, kFirst = 2, kMiddle = 3, kLast = 4 };

constexpr size_t kSectorBytes = 512;

class Record {
 public:
  Record(std::string_view contents, size_t offset)
      : bytes_(contents.substr(offset)), room_(kBlockBytes - offset % kBlockBytes) {}

  // The other methods may be called only if this is true.
  bool has_header() const { return bytes_.size() >= kHeaderBytes; }
  char type() const { return bytes_[6]; }
  bool starts_write() const { return type() == kWhole || type() == kFirst; }
  bool ends_write() const { return type() != kFirst && type() != kMiddle; }
  size_t length() const { return LittleEndian(bytes_.substr(4, 2)); }
  size_t size() const { return kHeaderBytes + length(); }
  std::string_view payload() const { return bytes_.substr(kHeaderBytes, length()); }

  bool IsIntact() const { return IsIntactAt(length()); }

  bool IsCutShort() const {
    if (size() <= bytes_.size() || size() > room_ || type() < kWhole || type() > kLast)
      return false;
    for (size_t byte = 0; byte < 256; ++byte) {
      if (IsIntactAt((length() & 0xff00) | byte) || IsIntactAt((length() & 0xff) | byte << 8)) {
        return false;
      }
    }
    return true;
  }

 private:
  bool IsIntactAt(size_t length) const {
    if (kHeaderBytes + length > std::min(room_, bytes_.size())) return false;
    const uint32_t sum = Crc32c().Add(bytes_.substr(6, 1 + length)).Finish();
    return std::rotr(sum, 15) + 0xa282ead8 == LittleEndian(bytes_.substr(0, 4));
  }

  const std::string_view bytes_;  // To the end of the file.
  const size_t room_;             // To the end of the block.
};

// A block's last few bytes are padding.
size_t NextHeader(size_t offset) {
  const size_t room = kBlockBytes - offset % kBlockBytes;
  return room < kHeaderBytes ? offset + room : offset;
}

bool HasBlankSector(std::string_view contents, size_t from, size_t to) {
  while (from < std::min(to, contents.size())) {
    const size_t size = kSectorBytes - from % kSectorBytes;
    if (contents.substr(from, size).find_first_not_of('\0') == std::string_view::npos) return true;
    from += size;
  }
  return false;
}

bool HasLaterWrite(std::string_view contents, size_t offset) {
  while (++offset + kHeaderBytes <= contents.size()) {
    const Record record(contents, offset);
    if (record.starts_write() && record.IsIntact()) return true;
  }
  return false;
}

bool IsTorn(std::string_view contents, size_t offset) {
  const Record record(contents, offset);
  if (!record.has_header() || record.IsCutShort()) return true;
  return HasBlankSector(contents, offset, offset + record.size()) &&
         !HasLaterWrite(contents, offset);
}

// The number of the oldest write-ahead log that an intact manifest still relies on.
uint64_t OldestWalNeeded(std::string_view manifest) {
  // An edit is a list of tags and values. Only these numbers can come before the one that we want.
  enum Tag : uint64_t {
    kWal = 2,
    kNextFile = 3,
    kPreviousWal = 9,
    kOldestWal = 10,
    kLastTable = 203
  };
  uint64_t oldest = 0;
  std::string edit;
  for (size_t offset = 0; offset < manifest.size();) {
    const Record record(manifest, offset);
    if (record.starts_write()) edit.clear();
    edit += record.payload();
    offset = NextHeader(offset + record.size());
    if (!record.ends_write()) continue;

    Decoder fields(edit);
    uint64_t tag = fields.Varint();
    for (; tag == kWal || tag == kNextFile || tag == kPreviousWal || tag == kLastTable;
         tag = fields.Varint()) {
      fields.Varint();
    }
    if (tag == kOldestWal) oldest = std::max<uint64_t>(oldest, fields.Varint());
  }
  return oldest;
}

// The manifest in use, and then the write-ahead logs in order.
absl::StatusOr<std::vector<std::string>> ManifestAndWalNames(
    rocksdb::Env& env, const std::filesystem::path& directory) {
  std::vector<std::string> names;
  SKIFF_TRY(FromRocksDb(env.GetChildren(directory, &names)));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".log"); });
  std::ranges::sort(names, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });

  std::string manifest;
  SKIFF_TRY(FromRocksDb(rocksdb::ReadFileToString(&env, directory / "CURRENT", &manifest)));
  const bool is_a_line = manifest.starts_with("MANIFEST-") && manifest.ends_with('\n');
  if (is_a_line) manifest.pop_back();
  if (!is_a_line || !std::ranges::all_of(manifest.substr(9), absl::ascii_isdigit) ||
      env.FileExists(directory / manifest).IsNotFound()) {
    return absl::DataLossError("corruption: " + (directory / "CURRENT").string() +
                               " names no manifest that exists");
  }
  names.insert(names.begin(), manifest);
  return names;
}

struct CheckedFile {
  std::string path;
  size_t intact_length;
};

absl::StatusOr<std::vector<CheckedFile>> CheckFiles(rocksdb::Env& env,
                                                    const std::filesystem::path& directory,
                                                    uint64_t last_sequence) {
  SKIFF_ASSIGN(const std::vector<std::string> names, ManifestAndWalNames(env, directory));
  std::vector<CheckedFile> files;
  std::string torn;
  for (const std::string& name : names) {
    const std::string path = directory / name;
    const bool is_manifest = files.empty();
    std::string bytes;
    SKIFF_TRY(FromRocksDb(rocksdb::ReadFileToString(&env, path, &bytes)));
    const absl::StatusOr<size_t> length =
        IntactLength(bytes, is_manifest ? kEverySequence : last_sequence);
    if (!length.ok()) {
      return absl::DataLossError(
          absl::StrCat("corruption in ", path, ": ", length.status().message()));
    }
    if (const uint64_t deleted = is_manifest ? LastDeletedWal(env, directory) : 0;
        deleted > 0 && deleted >= OldestWalNeeded(std::string_view(bytes).substr(0, *length))) {
      return absl::DataLossError("corruption in " + path + ": its end is missing");
    }
    if (*length > 0 && !torn.empty()) {
      return absl::DataLossError("corruption in " + torn + ": its end is missing");
    }
    if (!is_manifest && bytes.find_first_not_of('\0', *length) != std::string::npos) torn = path;
    files.push_back({path, *length});
  }
  return files;
}

}  // namespace

absl::StatusOr<size_t> IntactLength(std::string_view contents, uint64_t last_sequence) {
  size_t intact = 0;
  for (size_t offset = 0; offset < contents.size(); offset = NextHeader(offset)) {
    const Record record(contents, offset);
    if (!record.has_header() || !record.IsIntact()) {
      if (IsTorn(contents, offset)) break;
      return absl::DataLossError(absl::StrCat("the record at byte ", offset, " is damaged"));
    }
    if (record.starts_write() && last_sequence != kEverySequence) {
      // A batch opens with its sequence number, which may run on into the next block.
      std::string head(record.payload().substr(0, 8));
      head += contents.substr(std::min(offset + record.size() + kHeaderBytes, contents.size()),
                              8 - head.size());
      if (LittleEndian(head) > last_sequence) break;
    }
    offset += record.size();
    if (record.ends_write()) intact = offset;
  }
  return intact;
}

absl::Status CheckWal(rocksdb::Env& env, const std::filesystem::path& directory) {
  return CheckFiles(env, directory, kEverySequence).status();
}

absl::Status TruncateTornWal(rocksdb::Env& env, const std::filesystem::path& directory,
                             uint64_t last_sequence) {
  SKIFF_ASSIGN(const std::vector<CheckedFile> files, CheckFiles(env, directory, last_sequence));
  for (const CheckedFile& checked : files) {
    rocksdb::EnvOptions options;
    options.use_mmap_writes = false;
    std::unique_ptr<rocksdb::WritableFile> file;
    SKIFF_TRY(FromRocksDb(env.ReopenWritableFile(checked.path, &file, options)));
    SKIFF_TRY(FromRocksDb(file->Truncate(checked.intact_length)));
    SKIFF_TRY(FromRocksDb(file->Sync()));
  }
  return absl::OkStatus();
}

}  // namespace skiff
