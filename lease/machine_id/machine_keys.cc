#include "lease/machine_id/machine_keys.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "lease/machine_id/machine_limits.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using Json = nlohmann::ordered_json;

int64_t Millis(Timestamp time) { return time.time_since_epoch().count(); }

// Reads the fields of a JSON object, and remembers whether all were there and valid.
class Fields {
 public:
  explicit Fields(const std::string& text)
      : json_(nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false)) {}

  bool ok() const { return ok_; }
  bool Has(const char* name) const { return !Field(name).is_null(); }

  int64_t Number(const char* name, uint64_t max) {
    const nlohmann::json& field = Field(name);
    const bool valid = field.is_number_unsigned() && field.get<uint64_t>() <= max;
    return Expect(valid) ? field.get<int64_t>() : 0;
  }
  Timestamp Time(const char* name) {
    return Timestamp(std::chrono::milliseconds(Number(name, Millis(kLastMachineTime))));
  }
  bool Flag(const char* name) {
    return Expect(Field(name).is_boolean()) && Field(name).get<bool>();
  }
  std::string Name(const char* name) {
    std::string text = Field(name).is_string() ? Field(name).get<std::string>() : "";
    Expect(CheckMachineName(name, text).ok());
    return text;
  }

 private:
  const nlohmann::json& Field(const char* name) const {
    const auto found = json_.find(name);
    return found == json_.end() ? null_ : *found;
  }
  bool Expect(bool condition) {
    ok_ = ok_ && condition;
    return condition;
  }

  const nlohmann::json json_;
  const nlohmann::json null_;
  bool ok_ = true;
};

}  // namespace

absl::StatusOr<MachineKeys> MachineKeys::For(std::string_view name_space) {
  SKIFF_TRY(CheckMachineName("namespace", name_space));
  // Slashes are escaped, so that no namespace's prefix covers another's.
  const std::string escaped =
      absl::StrReplaceAll(std::string(name_space), {{"%", "%25"}, {"/", "%2F"}});
  return MachineKeys(absl::StrCat(kRoot, escaped, "/"));
}

std::string MachineKeys::NamespaceOf(std::string_view key) {
  const std::string_view rest = key.substr(std::string_view(kRoot).size());
  std::string name_space = absl::StrReplaceAll(std::string(rest.substr(0, rest.find('/'))),
                                               {{"%25", "%"}, {"%2F", "/"}});
  const absl::StatusOr<MachineKeys> keys = For(name_space);
  return keys.ok() && key.starts_with(keys->prefix()) ? name_space : "";
}

std::string MachineKeys::Record(int64_t machine_id) const {
  return absl::StrFormat("%sid/%010d", prefix_, machine_id);
}

std::string MachineKeys::Instance(std::string_view name) const {
  return (prefix_ + "instance/").append(name);
}

std::string EncodeMachineLease(const MachineLease& lease) {
  return Json{
      {"namespace", lease.name_space},
      {"instance", lease.instance.name},
      {"stable", lease.instance.stable},
      {"machine_id", lease.machine_id},
      {"watermark", Millis(lease.watermark)},
      {"renewed_at", Millis(lease.renewed_at)},
      {"reserved_until", Millis(lease.reserved_until)},
      {"released_at", lease.released_at ? Json(Millis(*lease.released_at)) : Json()},
      {"version", lease.version},
  }
      .dump();
}

absl::StatusOr<MachineLease> DecodeMachineLease(const KeyValue& stored) {
  Fields fields(stored.value);
  MachineLease lease{
      .name_space = fields.Name("namespace"),
      .instance = {fields.Name("instance"), fields.Flag("stable")},
      .machine_id =
          static_cast<int32_t>(fields.Number("machine_id", std::numeric_limits<int32_t>::max())),
      .watermark = fields.Time("watermark"),
      .renewed_at = fields.Time("renewed_at"),
      .reserved_until = fields.Time("reserved_until"),
      .version = fields.Number("version", std::numeric_limits<int64_t>::max()),
  };
  if (fields.Has("released_at")) lease.released_at = fields.Time("released_at");
  const absl::StatusOr<MachineKeys> keys = MachineKeys::For(lease.name_space);
  if (!fields.ok() || !keys.ok() || keys->Record(lease.machine_id) != stored.key) {
    return DamagedMachineKey(stored.key);
  }
  return lease;
}

absl::StatusOr<int64_t> DecodeMachineNumber(const KeyValue& stored) {
  uint32_t number = 0;
  if (!absl::SimpleAtoi(stored.value, &number)) return DamagedMachineKey(stored.key);
  return number;
}

absl::Status DamagedMachineKey(const std::string& key) {
  return absl::DataLossError(absl::StrCat("the machine-id key \"", absl::CHexEscape(key),
                                          "\" is damaged, or disagrees with the other keys"));
}

}  // namespace skiff
