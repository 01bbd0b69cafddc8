// The values that requests and replies are made of. Keys and values are arbitrary bytes.
#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace skiff {

// A point in the store's history. An empty store is at 1, and each request that changes keys adds
// one. Zero stands for "none" or "the newest".
struct Revision {
  constexpr Revision() = default;
  constexpr explicit Revision(int64_t number) : value(number) {}

  friend constexpr auto operator<=>(Revision, Revision) = default;
  friend constexpr Revision operator+(Revision r, int64_t n) { return Revision(r.value + n); }
  friend constexpr Revision operator-(Revision r, int64_t n) { return Revision(r.value - n); }

  int64_t value = 0;
};

// Names a lease. Zero stands for "none".
struct LeaseId {
  constexpr LeaseId() = default;
  constexpr explicit LeaseId(int64_t number) : value(number) {}

  constexpr explicit operator bool() const { return value != 0; }
  friend constexpr auto operator<=>(LeaseId, LeaseId) = default;

  int64_t value = 0;
};

std::ostream& operator<<(std::ostream& out, Revision revision);
// Prints sixteen hexadecimal digits, as etcdctl does.
std::ostream& operator<<(std::ostream& out, LeaseId id);

// Calendar time, in milliseconds since 1970.
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

// One key, or the keys in [key, end), ordered as unsigned bytes. A string converts to its one key.
struct KeyRange {
  KeyRange() = default;
  KeyRange(std::string one) : key(std::move(one)) {}
  KeyRange(std::string_view one) : key(one) {}
  KeyRange(const char* one) : key(one) {}

  static KeyRange Between(std::string first, std::string end);
  static KeyRange Prefix(std::string prefix);
  // `first` and every key after it.
  static KeyRange From(std::string first);
  static KeyRange All() { return From(""); }

  bool is_single() const { return end.empty(); }
  bool is_unbounded() const { return end.size() == 1 && end[0] == '\0'; }
  bool is_empty() const { return !is_single() && !is_unbounded() && end <= key; }
  bool Contains(std::string_view candidate) const;

  friend bool operator==(const KeyRange&, const KeyRange&) = default;

  std::string key;
  std::string end;  // As in etcd: empty for one key, a zero byte for no upper bound.
};

struct KeyValue {
  std::string key{};
  std::string value{};
  Revision create_revision{};
  Revision mod_revision{};
  int64_t version = 0;  // 1 at creation, and one more for each put.
  LeaseId lease{};

  friend bool operator==(const KeyValue&, const KeyValue&) = default;
};

struct Event {
  enum class Type { kPut, kDelete };

  Type type = Type::kPut;
  KeyValue kv{};  // For a deletion, only the key and mod_revision.
  // The key one revision earlier, if it was asked for, existed, and has not been compacted.
  std::optional<KeyValue> prev_kv{};

  friend bool operator==(const Event&, const Event&) = default;
};

}  // namespace skiff

// The specialisation is partial, so that a program may have its own for either type.
template <typename Number>
  requires std::same_as<Number, skiff::Revision> || std::same_as<Number, skiff::LeaseId>
struct std::hash<Number> {  // NOLINT(bugprone-std-namespace-modification): both types are ours.
  size_t operator()(Number number) const { return hash<int64_t>()(number.value); }
};
