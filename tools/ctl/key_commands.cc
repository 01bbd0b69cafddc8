// put, get, del, watch and compaction, with etcdctl's syntax and output.

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/client/remote_client.h"
#include "commands.h"
#include "history_calls.h"
#include "key_requests.h"
#include "output.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {
namespace {

// The arguments of every command in this file. Only one command runs.
struct Arguments {
  KeyArguments keys;
  std::optional<Moment> at;
  bool values_only = false;
  bool stream = false;
  bool progress_notify = false;
  std::optional<int64_t> revision;
  bool physical = false;
  std::vector<std::string> command;
};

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

void PrintAsTable(const Globals& globals, const std::vector<KeyValue>& kvs) {
  const auto shown = [&](const std::string& bytes) {
    return globals.wants_hex() ? HexEscaped(bytes) : bytes;
  };
  std::vector<std::vector<std::string>> rows = {
      {"KEY", "VERSION", "CREATED", "MODIFIED", "LEASE", "VALUE"}};
  for (const KeyValue& kv : kvs) {
    rows.push_back({shown(kv.key), absl::StrCat(kv.version), absl::StrCat(kv.create_revision.value),
                    absl::StrCat(kv.mod_revision.value),
                    kv.lease ? absl::StrCat(absl::Hex(kv.lease.value, absl::kZeroPad16)) : "-",
                    shown(kv.value)});
  }
  PrintTable(std::move(rows));
}

absl::StatusOr<std::string> ReadStandardInput() {
  std::string value;
  char chunk[64 << 10];
  while (std::cin.read(chunk, sizeof chunk).gcount() > 0) {
    value.append(chunk, std::cin.gcount());
    if (value.size() > kMaxInputBytes) return MakeError(Error::kRequestTooLarge);
  }
  if (value.empty()) return absl::InvalidArgumentError("give a VALUE, or one on standard input");
  return value;
}

absl::Status Put(const Globals& globals, const Arguments& arguments) {
  PutRequest request = arguments.keys.Put();
  if (!arguments.keys.value && !request.ignore_value) {
    SKIFF_ASSIGN(request.value, ReadStandardInput());
  }
  SKIFF_ASSIGN(const std::unique_ptr<Client> client, globals.Connect());
  SKIFF_ASSIGN(const PutResponse put, client->Put(std::move(request)));
  if (globals.wants_json()) {
    Json json = WithHeader(put.revision);
    if (put.prev_kv) json["prev_kv"] = AsJson(*put.prev_kv);
    PrintJson(json);
  } else {
    Print(globals, put);
  }
  return absl::OkStatus();
}

absl::Status Get(const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(RangeRequest request, arguments.keys.Get());
  if (arguments.at && request.revision != Revision()) {
    return BadArguments("give only one of --at and --rev");
  }
  if (arguments.values_only &&
      (globals.wants_json() || globals.wants_table() || request.count_only)) {
    Warn("--print-value-only has no effect with -w json, -w table or --count-only");
  }
  SKIFF_ASSIGN(const auto server, globals.Open());
  if (arguments.at) {
    SKIFF_ASSIGN(request.revision, CallRevisionAt(*server, *arguments.at));
  }
  SKIFF_ASSIGN(const RangeResponse found, ClientOf(server)->Range(request));
  if (globals.wants_json()) {
    Json json = WithHeader(found.revision);
    for (const KeyValue& pair : found.kvs) json["kvs"].push_back(AsJson(pair));
    if (found.more) json["more"] = true;
    json["count"] = found.count;
    PrintJson(json);
  } else if (globals.wants_table() && !request.count_only) {
    PrintAsTable(globals, found.kvs);
  } else if (arguments.values_only && !request.count_only) {
    for (const KeyValue& pair : found.kvs) PrintData(globals, pair.value);
  } else {
    Print(globals, request, found);
  }
  return absl::OkStatus();
}

absl::Status Delete(const Globals& globals, const Arguments& arguments) {
  SKIFF_ASSIGN(DeleteRequest request, arguments.keys.Delete());
  SKIFF_ASSIGN(const std::unique_ptr<Client> client, globals.Connect());
  SKIFF_ASSIGN(const DeleteResponse gone, client->DeleteRange(std::move(request)));
  if (globals.wants_json()) {
    Json json = WithHeader(gone.revision);
    json["deleted"] = gone.deleted;
    for (const KeyValue& pair : gone.prev_kvs) json["prev_kvs"].push_back(AsJson(pair));
    PrintJson(json);
  } else {
    Print(globals, gone);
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

absl::Status Watch(const Globals& globals, const Arguments& arguments) {
  if (!arguments.command.empty()) {
    return absl::InvalidArgumentError("watch runs no command; pipe its output to one");
  }
  SKIFF_ASSIGN(KeyRange keys, arguments.keys.range.Keys());
  SKIFF_ASSIGN(const std::unique_ptr<Client> client, globals.Connect());
  SKIFF_ASSIGN(const std::unique_ptr<Watcher> watcher,
               client->Watch({.keys = std::move(keys),
                              .start_revision = Revision(arguments.revision.value_or(0)),
                              .prev_kv = arguments.keys.prev_kv,
                              .progress_notify = arguments.progress_notify}));
  while (std::cout.flush()) {
    SKIFF_ASSIGN(const WatchResponse response, watcher->Next());
    if (globals.wants_json()) {
      PrintAsJson(response);
      continue;
    }
    if (response.events.empty()) std::cout << "progress notify: " << response.revision << "\n";
    for (const Event& event : response.events) {
      std::cout << (event.type == Event::Type::kPut ? "PUT\n" : "DELETE\n");
      if (event.prev_kv) Print(globals, *event.prev_kv);
      Print(globals, event.kv);
    }
  }
  return absl::OkStatus();
}

absl::Status Compact(const Globals& globals, const Arguments& arguments) {
  const Revision compact_revision(*arguments.revision);
  SKIFF_ASSIGN(const std::unique_ptr<Client> client, globals.Connect());
  SKIFF_ASSIGN(const Revision newest, client->Compact({compact_revision, arguments.physical}));
  if (globals.wants_json()) {
    PrintJson(
        {{"header", {{"revision", newest.value}}}, {"compact_revision", compact_revision.value}});
  } else {
    std::cout << "compacted revision " << compact_revision << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

void AddKeyCommands(Command root, const Globals& globals) {
  const auto arguments = std::make_shared<Arguments>();
  using Run = absl::Status(const Globals&, const Arguments&);
  const auto add = [&](const char* name, const char* help, Run* run) {
    return root.AddCommand(name, help).Does([&globals, arguments, run] {
      return run(globals, *arguments);
    });
  };
  KeyArguments& keys = arguments->keys;

  keys.AddForPut(add("put", "Set a key", Put))
      .With(Trait::kHex)
      .Examples(
          "  skiffctl put greeting hello\n"
          "  skiffctl put config < config.json\n"
          "  skiffctl put -- offset -5");

  keys.AddForGet(add("get", "Show keys and their values", Get))
      .With(Trait::kHex)
      .With(Trait::kTable)
      .Add({"--at", "WHEN", "As they were at a time, or a while ago such as 10m"},
           Into(arguments->at))
      .AddSwitch("--print-value-only", "Leave out the keys", arguments->values_only)
      .AddSwitch("--stream", "The answer is the same without it", arguments->stream)
      .Examples(
          "  skiffctl get greeting --print-value-only\n"
          "  skiffctl get /jobs/ --prefix --limit 10 -w table");

  keys.AddForDelete(add("del", "Delete keys", Delete))
      .With(Trait::kHex)
      .Examples("  skiffctl del /jobs/ --prefix");

  keys.range.AddTo(add("watch", "Show changes as they happen", Watch))
      .With(Trait::kHex)
      .Add({"--rev", "N", "Start at this revision"}, Into(arguments->revision))
      .AddSwitch("--prev-kv", "Also show what each key was", keys.prev_kv)
      .AddSwitch("--progress-notify", "Show the revision now and then", arguments->progress_notify)
      .AddRest(arguments->command)
      .Examples("  skiffctl watch /jobs/ --prefix -w json");

  add("compaction", "Give up the history before a revision", Compact)
      .Add({"REVISION", "", "The oldest to keep", /*required=*/true}, Into(arguments->revision))
      .AddSwitch("--physical", "Wait until it has been removed", arguments->physical)
      .Examples("  skiffctl compaction 1000");
}

}  // namespace skiff::ctl
