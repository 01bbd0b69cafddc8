#pragma once

#include <skiff/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::ctl {

// Writes one JSON object, with its members in the order given.
class Json {
 public:
  // An object that starts with etcd's header, of which it has the revision.
  static Json At(Revision revision);
  // As etcdctl gives it: the key and the value in base64, and no member that is zero or empty.
  static Json Of(const KeyValue& kv);

  Json& Number(std::string_view name, int64_t number);
  Json& Flag(std::string_view name, bool flag);
  Json& Text(std::string_view name, std::string_view text);
  Json& Bytes(std::string_view name, std::string_view bytes);
  Json& Object(std::string_view name, const Json& object);
  Json& Texts(std::string_view name, const std::vector<std::string>& texts);
  Json& Objects(std::string_view name, const std::vector<Json>& objects);

  // On a line of standard output.
  void Print() const;

 private:
  Json& Add(std::string_view name, const std::string& value);
  std::string str() const { return "{" + members_ + "}"; }

  std::string members_;
};

std::string Base64(std::string_view bytes);

}  // namespace skiff::ctl
