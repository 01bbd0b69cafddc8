#include "store/offline/salvage.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "store/base/status_macros.h"
#include "store/rocksdb/wal_check.h"

namespace skiff {
namespace {

// The TTL of a lease whose record is lost. Its holder, if it has one, has this long to renew.
constexpr std::chrono::seconds kReplacementTtl{60};

constexpr char kAuthWarning[] = "auth may be off in the copy; if it was on, check before serving";

std::string Quoted(std::string_view key) {
  return "\"" + absl::CHexEscape(std::string(key.substr(0, 200))) + "\"";
}

class Salvage {
 public:
  Salvage(const Database& from, Import& into, const LossReport& report)
      : from_(from), into_(into), report_(report) {}

  absl::Status Run() {
    SKIFF_TRY(Copy(Table::kMeta, &Salvage::CopyRecord, "users, roles or alarms"));
    if (met_damage_) report_(kAuthWarning);
    const bool knows_count = !met_damage_;
    SKIFF_TRY(Copy(Table::kLeases, &Salvage::CopyLease, "leases"));
    SKIFF_TRY(Copy(Table::kLog, &Salvage::CopyChange, "changes"));
    ReportGapBefore(state_.revision + 1);
    SKIFF_TRY(Copy(Table::kKeys, &Salvage::CheckKey, "index entries"));
    return into_.Apply([&](Batch& batch) {
      batch.Advance(state_.revision);
      if (knows_count && batch.state().live_keys != state_.live_keys) {
        report_(absl::StrCat("the store counted ", state_.live_keys, " keys, and the copy has ",
                             batch.state().live_keys));
      }
      return absl::OkStatus();
    });
  }

 private:
  using Step = absl::Status (Salvage::*)(Batch&, std::string_view key, std::string_view value);

  absl::Status Copy(Table table, Step step, const char* what) {
    const auto visit = [&](std::string_view key,
                           std::string_view value) -> absl::StatusOr<ScanControl> {
      SKIFF_TRY(into_.Apply([&](Batch& batch) { return (this->*step)(batch, key, value); }));
      return ScanControl::kContinue;
    };
    return from_.ScanAroundDamage(table, visit, [&](const absl::Status& damage) {
      met_damage_ = true;
      report_(absl::StrCat("some ", what, " cannot be read: ", damage.message()));
    });
  }

  absl::Status CopyRecord(Batch& batch, std::string_view name, std::string_view value) {
    if (name != kStateKey) {
      batch.PutRecord(name, value);
      return absl::OkStatus();
    }
    SKIFF_ASSIGN(state_, DecodeStoreState(value));
    return absl::OkStatus();
  }

  absl::Status CopyLease(Batch& batch, std::string_view key, std::string_view value) {
    // Importing a key attaches it to its lease again.
    if (!key.starts_with(kLeasePrefix)) return absl::OkStatus();
    SKIFF_ASSIGN(const LeaseRecord lease, DecodeLeaseRecord(value));
    batch.UpdateLease({lease.id, lease.ttl});
    return absl::OkStatus();
  }

  absl::Status CopyChange(Batch& batch, std::string_view key, std::string_view value) {
    SKIFF_ASSIGN(const Position position, DecodeLogKey(key));
    SKIFF_ASSIGN(const LogRecord record, DecodeLogRecord(position, value));
    ReportGapBefore(position.revision);
    logged_ = position.revision;
    return batch.Import(record.key, record.version, record.time);
  }

  void ReportGapBefore(Revision revision) const {
    const Revision first = std::max(logged_, state_.compacted) + 1;
    if (first >= revision) return;
    report_(absl::StrCat("the log lacks revisions ", first.value, " to ", revision.value - 1));
  }

  // Imports the key's newest version from `keys`, if the log lacked it.
  absl::Status CheckKey(Batch& batch, std::string_view key, std::string_view value) {
    SKIFF_ASSIGN(Version newest, DecodeVersion(value));
    SKIFF_ASSIGN(const std::optional<Version> copied, batch.reader().FindNewest(key));
    if (!copied || copied->position < newest.position) {
      if (!newest.value) {
        report_("the value of " + Quoted(key) + " is lost, so the key is left out");
        newest = {.position = newest.position, .value = ""};
      }
      SKIFF_TRY(batch.Import(key, newest));
    }
    if (newest.lease && batch.GrantLease({newest.lease, kReplacementTtl}).ok()) {
      report_("the lease of " + Quoted(key) + " is lost, and is given a TTL of 60 seconds");
    }
    return absl::OkStatus();
  }

  const Database& from_;
  Import& into_;
  const LossReport& report_;
  StoreState state_;
  bool met_damage_ = false;
  Revision logged_{1};  // The last revision found in the log.
};

// Rebuilds a manifest in a copy of the database.
absl::StatusOr<std::unique_ptr<Database>> OpenRepaired(const std::filesystem::path& database,
                                                       const std::filesystem::path& scratch) {
  std::error_code error;
  std::filesystem::copy(database, scratch, error);
  if (error) return absl::UnavailableError("cannot copy the database: " + error.message());
  SKIFF_TRY(Database::Repair(scratch));
  return Database::Open(scratch, {}, Database::Mode::kSalvage);
}

}  // namespace

absl::Status SalvageStore(const std::filesystem::path& directory, Import& into,
                          const LossReport& report) {
  SKIFF_ASSIGN(const auto locked, DataDirectory::OpenExisting(directory, {}));
  const std::filesystem::path path = locked->database_path();
  const absl::Status checked = CheckWal(locked->env(), path);
  const bool in_wal = absl::StrContains(checked.message(), ".log: ");
  if (in_wal) {
    report(absl::StrCat("the writes in part of a log are lost, and may include the newest: ",
                        checked.message()));
  }
  absl::StatusOr<std::unique_ptr<Database>> database =
      checked.ok() || in_wal ? Database::Open(path, {}, Database::Mode::kSalvage) : checked;
  if (!database.ok()) {
    report(
        absl::StrCat("the list of files is rebuilt, and any that cannot be read is left out; "
                     "deleted keys may be back: ",
                     database.status().message()));
    report(kAuthWarning);
    SKIFF_ASSIGN(database, OpenRepaired(path, into.scratch_path()));
  }
  return Salvage(**database, into, report).Run();
}

}  // namespace skiff
