#include "key_requests.h"

#include <iostream>

#include "commands.h"
#include "output.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {
namespace {

ValueReader IntoNumber(int64_t& target) {
  return [&target](const std::string& text) {
    std::optional<int64_t> number;
    SKIFF_TRY(Into(number)(text));
    target = *number;
    return absl::OkStatus();
  };
}

}  // namespace

Command RangeArguments::AddTo(Command command) {
  return command.Add({"KEY", "", "The key, or the first of a range", /*required=*/true}, Into(key))
      .Add({"RANGE_END", "", "The key just past the range"}, Into(end))
      .AddSwitch("--prefix", "Every key that starts with KEY", prefix)
      .AddSwitch("--from-key", "KEY and every key after it", from_key);
}

absl::StatusOr<KeyRange> RangeArguments::Keys() const {
  if (prefix + from_key + end.has_value() > 1) {
    return BadArguments("give only one of RANGE_END, --prefix and --from-key");
  }
  if (prefix) return KeyRange::Prefix(key);
  if (from_key) return KeyRange::From(key);
  KeyRange keys(key);
  keys.end = end.value_or("");
  return keys;
}

Command KeyArguments::AddForPut(Command command) {
  return command.Add({"KEY", "", "The key", /*required=*/true}, Into(put.key))
      .Add({"VALUE", "", "The value (default: standard input)"}, Into(value))
      .Add({"--lease", "ID", "End the key with this lease"}, Into(put.lease))
      .AddSwitch("--prev-kv", "Show what the key was", put.prev_kv)
      .AddSwitch("--ignore-value", "Keep the value", put.ignore_value)
      .AddSwitch("--ignore-lease", "Keep the lease", put.ignore_lease);
}

Command KeyArguments::AddForGet(Command command) {
  return range.AddTo(command)
      .Add({"--rev", "N", "As they were at this revision"}, IntoNumber(get.revision.value))
      .Add({"--limit", "N", "At most this many"}, IntoNumber(get.limit))
      .Add({"--order", "ASCEND|DESCEND", "The direction of the sort"},
           OneOf({"NONE", "ASCEND", "DESCEND"},
                 [this](int order) { get.sort_order = static_cast<SortOrder>(order); }))
      .Add({"--sort-by", "KEY|VERSION|CREATE|MODIFY|VALUE", "What to sort by"},
           OneOf({"KEY", "VERSION", "CREATE", "MODIFY", "VALUE"},
                 [this](int target) { get.sort_target = static_cast<SortTarget>(target); }))
      .Add({"--min-create-rev", "N", "Only keys created at or after this revision"},
           IntoNumber(get.min_create_revision.value))
      .Add({"--max-create-rev", "N", "Only keys created at or before this revision"},
           IntoNumber(get.max_create_revision.value))
      .Add({"--min-mod-rev", "N", "Only keys last changed at or after this revision"},
           IntoNumber(get.min_mod_revision.value))
      .Add({"--max-mod-rev", "N", "Only keys last changed at or before this revision"},
           IntoNumber(get.max_mod_revision.value))
      .Add({"--consistency", "l|s", "Every read is linearizable, which satisfies either"},
           OneOf({"l", "s", "linearizable", "serializable"}, [](int) {}))
      .AddSwitch("--keys-only", "Leave out the values", get.keys_only)
      .AddSwitch("--count-only", "Only count the keys", get.count_only);
}

Command KeyArguments::AddForDelete(Command command) {
  return range.AddTo(command)
      .AddSwitch("--prev-kv", "Show what was deleted", prev_kv)
      .AddSwitch("--range", "Insist that a range is given", confirms_range);
}

absl::StatusOr<RangeRequest> KeyArguments::Get() const {
  if (get.keys_only && get.count_only) {
    Warn("--keys-only has no effect with --count-only");
  }
  RangeRequest request = get;
  SKIFF_ASSIGN(request.keys, range.Keys());
  request.count = true;
  return request;
}

absl::StatusOr<DeleteRequest> KeyArguments::Delete() const {
  SKIFF_ASSIGN(KeyRange keys, range.Keys());
  if (confirms_range && keys.is_single()) return BadArguments("--range needs a RANGE_END");
  return DeleteRequest{std::move(keys), prev_kv};
}

PutRequest KeyArguments::Put() const {
  PutRequest request = put;
  request.value = value.value_or("");
  return request;
}

void PrintData(const Globals& globals, std::string_view bytes) {
  globals.wants_hex() ? PrintBytes(HexEscaped(bytes)) : PrintBytes(bytes);
}

void Print(const Globals& globals, const KeyValue& kv) {
  PrintData(globals, kv.key);
  PrintData(globals, kv.value);
}

void Print(const Globals& globals, const PutResponse& put) {
  std::cout << "OK\n";
  if (put.prev_kv) Print(globals, *put.prev_kv);
}

void Print(const Globals& globals, const DeleteResponse& gone) {
  std::cout << gone.deleted << "\n";
  for (const KeyValue& kv : gone.prev_kvs) Print(globals, kv);
}

void Print(const Globals& globals, const RangeRequest& request, const RangeResponse& found) {
  if (request.count_only) std::cout << found.count << "\n";
  for (const KeyValue& kv : found.kvs) Print(globals, kv);
}

}  // namespace skiff::ctl
