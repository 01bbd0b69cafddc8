#include "store/mvcc/etcd_record.h"

#include "store/base/coding.h"
#include "store/base/crc32c.h"
#include "store/base/protobuf_wire.h"
#include "store/base/status_macros.h"

namespace skiff {

std::string EtcdKey(Position position, bool is_deletion) {
  std::string out;
  PutFixed64(out, position.revision.value);
  out.push_back('_');
  PutFixed64(out, position.sub_revision);
  if (is_deletion) out.push_back('t');
  return out;
}

std::string EtcdValue(const LogRecord& record) {
  const Version& version = record.version;
  std::string out;
  PutField(out, 1, record.key);
  if (version.is_deletion()) return out;
  PutField(out, 2, version.created.value);
  PutField(out, 3, version.position.revision.value);
  PutField(out, 4, version.version);
  PutField(out, 5, version.value.value_or(""));
  PutField(out, 6, version.lease.value);
  return out;
}

absl::StatusOr<uint32_t> HashHistory(Reader& reader, Revision at) {
  // Of the changes up to the compact revision, etcd hashes those that are still live at `at`. If no
  // key at all is live then, it hashes those that were live at the compact revision.
  const Revision compact_revision = reader.state().compacted;
  Revision judged_at = compact_revision;
  SKIFF_TRY(reader.ForEachKey(KeyRange::All(), at, [&](std::string_view, const Version&) {
    judged_at = at;
    return ScanControl::kStop;
  }));

  Crc32c crc;
  crc.Add("key");
  SKIFF_TRY(reader.ForEachChange({}, [&](const LogRecord& record) -> absl::StatusOr<ScanControl> {
    const Position position = record.version.position;
    if (position.revision > at) return ScanControl::kStop;
    if (position.revision <= compact_revision) {
      SKIFF_ASSIGN(const std::optional<Version> live, reader.Find(record.key, judged_at));
      if (!live || live->position != position) return ScanControl::kContinue;
    }
    crc.Add(EtcdKey(position, record.version.is_deletion()));
    crc.Add(EtcdValue(record));
    return ScanControl::kContinue;
  }));
  return crc.Finish();
}

}  // namespace skiff
