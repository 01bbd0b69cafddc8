#include "moment.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cstdlib>

#include "raftless/backup/archive/format.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {
namespace {

bool IsNumber(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

std::optional<absl::Duration> ParseAgo(absl::string_view text) {
  if (!absl::ConsumeSuffix(&text, " ago")) absl::ConsumePrefix(&text, "-");
  if (text.empty() || !absl::ascii_isdigit(text.front())) return std::nullopt;
  // Abseil has no unit for days.
  int32_t days = 0;
  if (const size_t unit = text.find('d'); unit != absl::string_view::npos) {
    if (!absl::SimpleAtoi(text.substr(0, unit), &days)) return std::nullopt;
    text.remove_prefix(unit + 1);
  }
  absl::Duration rest;
  if (!text.empty() && !absl::ParseDuration(text, &rest)) return std::nullopt;
  if (rest < absl::ZeroDuration()) return std::nullopt;
  return absl::Hours(24) * days + rest;
}

// A time without a zone is read as if it were in UTC.
std::optional<absl::Time> ParseWith(const std::string& text, const char* zone) {
  for (const char* clock : {"%ET%H:%M:%E*S", "%ET%H:%M", ""}) {
    absl::Time time;
    if (absl::ParseTime(absl::StrCat("%E4Y-%m-%d", clock, zone), text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

// Abseil takes a zone that it cannot load, such as TZ=EST5 or any zone in a container, to be UTC.
bool IsLocalZoneKnown() {
  absl::string_view name = absl::NullSafeStringView(std::getenv("TZ"));
  absl::ConsumePrefix(&name, ":");
  absl::TimeZone zone;
  return name.empty() || name == "localtime" || absl::LoadTimeZone(name, &zone);
}

absl::StatusOr<absl::Time> ParseTime(const std::string& given) {
  constexpr size_t kDateBytes = std::string_view("2027-01-31").size();
  const absl::TimeZone local = absl::LocalTimeZone();
  std::string text = given;
  if (text.find(':') <= 2) text = absl::FormatTime("%E4Y-%m-%dT", absl::Now(), local) + text;
  if (text.size() > kDateBytes && text[kDateBytes] == ' ') text[kDateBytes] = 'T';
  if (absl::EndsWith(text, " UTC")) text.replace(text.size() - 4, 4, "Z");

  // Abseil would also take "infinite-past".
  if (IsNumber(text.substr(0, 4))) {
    if (const std::optional<absl::Time> time = ParseWith(text, " %Ez")) return *time;
    if (const std::optional<absl::Time> time = ParseWith(text, "")) {
      const absl::TimeZone::CivilInfo civil = absl::UTCTimeZone().At(*time);
      const absl::TimeZone::TimeInfo found = local.At(civil.cs);
      const bool is_unique = found.kind == absl::TimeZone::TimeInfo::UNIQUE;
      if (is_unique && IsLocalZoneKnown()) return found.pre + civil.subsecond;
      return absl::InvalidArgumentError(absl::StrCat(
          is_unique ? "TZ names no zone that is known, for " : "the clocks changed around ", given,
          "; add a zone, such as Z or +01:00"));
    }
  }
  return Expected("a revision, a time such as 2027-01-31T09:30:00Z, or a duration such as 10m",
                  given);
}

absl::StatusOr<Moment> ParseMoment(const std::string& text) {
  if (IsNumber(text)) {
    std::optional<int64_t> revision;
    SKIFF_TRY(Into(revision, 1)(text));
    return Revision(*revision);
  }
  if (const std::optional<absl::Duration> ago = ParseAgo(text)) {
    return absl::ToChronoMilliseconds(*ago);
  }
  SKIFF_ASSIGN(const absl::Time time, ParseTime(text));
  if (time < absl::UnixEpoch()) return Expected("a time from 1970 on", text);
  return Timestamp(std::chrono::milliseconds(absl::ToUnixMillis(time)));
}

}  // namespace

ValueReader Into(std::optional<Moment>& target) {
  return [&target](const std::string& text) {
    SKIFF_ASSIGN(target, ParseMoment(text));
    return absl::OkStatus();
  };
}

std::string TimeText(int64_t milliseconds) {
  return Describe(Timestamp(std::chrono::milliseconds(milliseconds)));
}

}  // namespace skiff::ctl
