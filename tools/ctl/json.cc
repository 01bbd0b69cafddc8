#include "json.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <iostream>
#include <nlohmann/json.hpp>

namespace skiff::ctl {
namespace {

std::string Quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string Base64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

Json Json::At(Revision revision) {
  return Json().Object("header", Json().Number("revision", revision.value));
}

Json Json::Of(const KeyValue& kv) {
  Json json;
  json.Bytes("key", kv.key);
  if (kv.version != 0) json.Number("create_revision", kv.create_revision.value);
  json.Number("mod_revision", kv.mod_revision.value);
  if (kv.version != 0) json.Number("version", kv.version);
  if (!kv.value.empty()) json.Bytes("value", kv.value);
  if (kv.lease) json.Number("lease", kv.lease.value);
  return json;
}

Json& Json::Number(std::string_view name, int64_t number) {
  return Add(name, std::to_string(number));
}

Json& Json::Flag(std::string_view name, bool flag) { return Add(name, flag ? "true" : "false"); }

Json& Json::Text(std::string_view name, std::string_view text) { return Add(name, Quoted(text)); }

Json& Json::Bytes(std::string_view name, std::string_view bytes) {
  return Add(name, '"' + Base64(bytes) + '"');
}

Json& Json::Object(std::string_view name, const Json& object) { return Add(name, object.str()); }

Json& Json::Texts(std::string_view name, const std::vector<std::string>& texts) {
  const auto append = [](std::string* out, const std::string& text) { *out += Quoted(text); };
  return Add(name, "[" + absl::StrJoin(texts, ",", append) + "]");
}

Json& Json::Objects(std::string_view name, const std::vector<Json>& objects) {
  const auto append = [](std::string* out, const Json& object) { *out += object.str(); };
  return Add(name, "[" + absl::StrJoin(objects, ",", append) + "]");
}

void Json::Print() const { std::cout << "{" << members_ << "}\n"; }

Json& Json::Add(std::string_view name, const std::string& value) {
  members_.append(members_.empty() ? "\"" : ",\"").append(name).append("\":").append(value);
  return *this;
}

}  // namespace skiff::ctl
