#include <skiff/types.h>

#include <absl/strings/str_format.h>

#include <ostream>

namespace skiff {

std::ostream& operator<<(std::ostream& out, Revision revision) { return out << revision.value; }

std::ostream& operator<<(std::ostream& out, LeaseId id) {
  return out << absl::StrFormat("%016x", id.value);
}

KeyRange KeyRange::Between(std::string first, std::string end) {
  // No key is empty, so one zero byte is the least of them.
  KeyRange range(first.empty() ? std::string(1, '\0') : std::move(first));
  range.end = std::move(end);
  return range;
}

KeyRange KeyRange::From(std::string first) {
  return Between(std::move(first), std::string(1, '\0'));
}

KeyRange KeyRange::Prefix(std::string prefix) {
  const size_t last = prefix.find_last_not_of('\xff');
  if (last == std::string::npos) return From(std::move(prefix));
  std::string end = prefix.substr(0, last + 1);
  end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
  return Between(std::move(prefix), std::move(end));
}

bool KeyRange::Contains(std::string_view candidate) const {
  if (is_single()) return candidate == key;
  return candidate >= key && (is_unbounded() || candidate < end);
}

}  // namespace skiff
