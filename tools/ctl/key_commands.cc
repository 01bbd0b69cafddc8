// put, get, del, watch and compaction, with etcdctl's syntax and output.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "commands.h"
#include "output.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {
namespace {

// Far more than a server takes by default, and a bound on reading an endless pipe.
constexpr size_t kMaxValueBytes = 256 << 20;

// The arguments of every command in this file. Only one command runs.
struct Arguments {
  std::string key;
  std::optional<std::string> range_end;
  bool prefix = false;
  bool from_key = false;
  std::optional<int64_t> revision;
  std::optional<int64_t> limit;
  bool prev_kv = false;

  std::optional<std::string> value;
  PutRequest put;
  RangeRequest get;
  bool values_only = false;
  bool physical = false;
  std::string consistency;
  std::vector<std::string> command;
};

absl::StatusOr<KeyRange> KeysOf(const Arguments& arguments) {
  if (arguments.prefix + arguments.from_key + arguments.range_end.has_value() > 1) {
    return absl::InvalidArgumentError("give only one of RANGE_END, --prefix and --from-key");
  }
  if (arguments.prefix) return KeyRange::Prefix(arguments.key);
  if (arguments.from_key) return KeyRange::From(arguments.key);
  KeyRange keys(arguments.key);
  keys.end = arguments.range_end.value_or("");
  return keys;
}

Json WithHeader(Revision revision) { return {{"header", {{"revision", revision.value}}}}; }

// As etcdctl prints it: the key and the value are in base64, and zero or empty members are left
// out.
Json AsJson(const KeyValue& kv) {
  Json json = {{"key", absl::Base64Escape(kv.key)}};
  if (kv.version != 0) json["create_revision"] = kv.create_revision.value;
  json["mod_revision"] = kv.mod_revision.value;
  if (kv.version != 0) json["version"] = kv.version;
  if (!kv.value.empty()) json["value"] = absl::Base64Escape(kv.value);
  if (kv.lease) json["lease"] = kv.lease.value;
  return json;
}

void PrintPair(const KeyValue& kv) {
  PrintBytes(kv.key);
  PrintBytes(kv.value);
}

void PrintAsTable(const std::vector<KeyValue>& kvs) {
  std::vector<std::vector<std::string>> rows = {
      {"KEY", "VERSION", "CREATED", "MODIFIED", "LEASE", "VALUE"}};
  for (const KeyValue& kv : kvs) {
    rows.push_back({kv.key, absl::StrCat(kv.version), absl::StrCat(kv.create_revision.value),
                    absl::StrCat(kv.mod_revision.value),
                    kv.lease ? absl::StrCat(absl::Hex(kv.lease.value, absl::kZeroPad16)) : "-",
                    kv.value});
  }
  PrintTable(std::move(rows));
}

absl::StatusOr<std::string> ReadStandardInput() {
  std::string value;
  char chunk[64 << 10];
  while (std::cin.read(chunk, sizeof chunk).gcount() > 0) {
    value.append(chunk, std::cin.gcount());
    if (value.size() > kMaxValueBytes) return MakeError(Error::kRequestTooLarge);
  }
  if (value.empty()) return absl::InvalidArgumentError("give a VALUE, or one on standard input");
  return value;
}

absl::Status Put(Kv& kv, const Globals& globals, const Arguments& arguments) {
  PutRequest request = arguments.put;
  request.key = arguments.key;
  request.prev_kv = arguments.prev_kv;
  if (arguments.value) {
    request.value = *arguments.value;
  } else if (!request.ignore_value) {
    SKIFF_ASSIGN(request.value, ReadStandardInput());
  }
  SKIFF_ASSIGN(const PutResponse put, kv.Put(std::move(request)));
  if (globals.wants_json()) {
    Json json = WithHeader(put.revision);
    if (put.prev_kv) json["prev_kv"] = AsJson(*put.prev_kv);
    PrintJson(json);
  } else {
    std::cout << "OK\n";
    if (put.prev_kv) PrintPair(*put.prev_kv);
  }
  return absl::OkStatus();
}

absl::Status Get(Kv& kv, const Globals& globals, const Arguments& arguments) {
  RangeRequest request = arguments.get;
  SKIFF_ASSIGN(request.keys, KeysOf(arguments));
  request.limit = arguments.limit.value_or(0);
  request.revision = Revision(arguments.revision.value_or(0));
  request.count = true;
  SKIFF_ASSIGN(const RangeResponse found, kv.Range(request));
  if (globals.wants_json()) {
    Json json = WithHeader(found.revision);
    for (const KeyValue& pair : found.kvs) json["kvs"].push_back(AsJson(pair));
    if (found.more) json["more"] = true;
    json["count"] = found.count;
    PrintJson(json);
  } else if (request.count_only) {
    std::cout << found.count << "\n";
  } else if (globals.format == Globals::Format::kTable) {
    PrintAsTable(found.kvs);
  } else {
    for (const KeyValue& pair : found.kvs) {
      arguments.values_only ? PrintBytes(pair.value) : PrintPair(pair);
    }
  }
  return absl::OkStatus();
}

absl::Status Delete(Kv& kv, const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(KeyRange keys, KeysOf(arguments));
  SKIFF_ASSIGN(const DeleteResponse gone, kv.DeleteRange({std::move(keys), arguments.prev_kv}));
  if (globals.wants_json()) {
    Json json = WithHeader(gone.revision);
    json["deleted"] = gone.deleted;
    for (const KeyValue& pair : gone.prev_kvs) json["prev_kvs"].push_back(AsJson(pair));
    PrintJson(json);
  } else {
    std::cout << gone.deleted << "\n";
    std::ranges::for_each(gone.prev_kvs, PrintPair);
  }
  return absl::OkStatus();
}

void PrintAsJson(const WatchResponse& response) {
  std::vector<Json> events;
  for (const Event& event : response.events) {
    Json& json = events.emplace_back();
    if (event.type == Event::Type::kDelete) json["type"] = 1;
    json["kv"] = AsJson(event.kv);
    if (event.prev_kv) json["prev_kv"] = AsJson(*event.prev_kv);
  }
  PrintJson({{"Header", {{"revision", response.revision.value}}}, {"Events", events}});
}

absl::Status Watch(Kv& kv, const Globals& globals, const Arguments& arguments) {
  if (!arguments.command.empty()) {
    return absl::InvalidArgumentError("watch runs no command; pipe its output to one");
  }
  SKIFF_ASSIGN(KeyRange keys, KeysOf(arguments));
  SKIFF_ASSIGN(const std::unique_ptr<Watcher> watcher,
               kv.Watch({.keys = std::move(keys),
                         .start_revision = Revision(arguments.revision.value_or(0)),
                         .prev_kv = arguments.prev_kv}));
  while (std::cout.flush()) {
    SKIFF_ASSIGN(const WatchResponse response, watcher->Next());
    if (globals.wants_json()) {
      PrintAsJson(response);
      continue;
    }
    for (const Event& event : response.events) {
      std::cout << (event.type == Event::Type::kPut ? "PUT\n" : "DELETE\n");
      if (event.prev_kv) PrintPair(*event.prev_kv);
      PrintPair(event.kv);
    }
  }
  return absl::OkStatus();
}

absl::Status Compact(Kv& kv, const Globals& globals, const Arguments& arguments) {
  const Revision compact_revision(*arguments.revision);
  SKIFF_ASSIGN(const Revision newest, kv.Compact({compact_revision, arguments.physical}));
  if (globals.wants_json()) {
    PrintJson(
        {{"header", {{"revision", newest.value}}}, {"compact_revision", compact_revision.value}});
  } else {
    std::cout << "compacted revision " << compact_revision << "\n";
  }
  return absl::OkStatus();
}

// Takes one of `names`, in either case, as the enumerator at the same position.
template <typename Enum>
Command::Reader OneOf(const std::vector<std::string>& names, Enum& target) {
  return [names, &target](const std::string& text) {
    const auto name = std::ranges::find(names, absl::AsciiStrToUpper(text));
    if (name == names.end()) return Expected("one of " + absl::StrJoin(names, ", "), text);
    target = static_cast<Enum>(name - names.begin());
    return absl::OkStatus();
  };
}

}  // namespace

void AddKeyCommands(Command root, const Globals& globals) {
  const auto arguments = std::make_shared<Arguments>();
  using Run = absl::Status(Kv&, const Globals&, const Arguments&);
  const auto add = [&](const char* name, const char* help, Run* run) {
    return root.AddCommand(name, help).Does([&globals, arguments, run] {
      SKIFF_ASSIGN(const std::unique_ptr<Client> client, globals.Connect());
      return run(*client, globals, *arguments);
    });
  };
  const auto add_for_range = [&](const char* name, const char* help, Run* run) {
    return add(name, help, run)
        .Add({"KEY", "", "The key, or the first of a range", /*required=*/true},
             Into(arguments->key))
        .Add({"RANGE_END", "", "The key just past the range"}, Into(arguments->range_end))
        .AddSwitch("--prefix", "Every key that starts with KEY", arguments->prefix)
        .AddSwitch("--from-key", "KEY and every key after it", arguments->from_key);
  };

  add("put", "Set a key", Put)
      .Add({"KEY", "", "The key", /*required=*/true}, Into(arguments->key))
      .Add({"VALUE", "", "The value (default: standard input)"}, Into(arguments->value))
      .Add({"--lease", "ID", "End the key with this lease"}, Into(arguments->put.lease))
      .AddSwitch("--prev-kv", "Show what the key was", arguments->prev_kv)
      .AddSwitch("--ignore-value", "Keep the value", arguments->put.ignore_value)
      .AddSwitch("--ignore-lease", "Keep the lease", arguments->put.ignore_lease)
      .Examples(
          "  skiffctl put greeting hello\n"
          "  skiffctl put config < config.json\n"
          "  skiffctl put -- offset -5");

  add_for_range("get", "Show keys and their values", Get)
      .Add({"--rev", "N", "As they were at this revision"}, Into(arguments->revision))
      .Add({"--limit", "N", "At most this many"}, Into(arguments->limit))
      .Add({"--order", "ASCEND|DESCEND", "The direction of the sort"},
           OneOf({"NONE", "ASCEND", "DESCEND"}, arguments->get.sort_order))
      .Add({"--sort-by", "KEY|VERSION|CREATE|MODIFY|VALUE", "What to sort by"},
           OneOf({"KEY", "VERSION", "CREATE", "MODIFY", "VALUE"}, arguments->get.sort_target))
      .Add({"--consistency", "l|s", "Every read is linearizable"}, Into(arguments->consistency))
      .AddSwitch("--keys-only", "Leave out the values", arguments->get.keys_only)
      .AddSwitch("--count-only", "Only count the keys", arguments->get.count_only)
      .AddSwitch("--print-value-only", "Leave out the keys", arguments->values_only)
      .Examples(
          "  skiffctl get greeting --print-value-only\n"
          "  skiffctl get /jobs/ --prefix --limit 10 -w table");

  add_for_range("del", "Delete keys", Delete)
      .AddSwitch("--prev-kv", "Show what was deleted", arguments->prev_kv)
      .Examples("  skiffctl del /jobs/ --prefix");

  add_for_range("watch", "Show changes as they happen", Watch)
      .Add({"--rev", "N", "Start at this revision"}, Into(arguments->revision))
      .AddSwitch("--prev-kv", "Also show what each key was", arguments->prev_kv)
      .AddRest(arguments->command)
      .Examples("  skiffctl watch /jobs/ --prefix -w json");

  add("compaction", "Give up the history before a revision", Compact)
      .Add({"REVISION", "", "The oldest to keep", /*required=*/true}, Into(arguments->revision))
      .AddSwitch("--physical", "Wait until it has been removed", arguments->physical)
      .Examples("  skiffctl compaction 1000");
}

}  // namespace skiff::ctl
