#include "model/describe.h"

#include <absl/strings/escaping.h>

#include <functional>
#include <sstream>
#include <type_traits>

namespace skiff {
namespace {

// Joins literals, numbers and anything that has a description.
template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  const auto print = [&]<typename Part>(const Part& part) {
    if constexpr (std::is_enum_v<Part>) {
      out << static_cast<int>(part);
    } else if constexpr (std::is_array_v<Part> || std::is_arithmetic_v<Part>) {
      out << part;
    } else {
      out << Describe(part);
    }
  };
  (print(parts), ...);
  return out.str();
}

}  // namespace

std::string Describe(const std::string& bytes) {
  if (bytes.size() <= 8) return '"' + absl::CHexEscape(bytes) + '"';
  return Text("<", bytes.size(), " bytes, hash ", std::hash<std::string>()(bytes), ">");
}

std::string Describe(std::monostate) { return "empty op"; }
std::string Describe(Revision revision) { return Text(revision.value); }
std::string Describe(LeaseId id) { return Text(id.value); }
std::string Describe(const KeyRange& keys) { return Text(keys.key, "..", keys.end); }

std::string Describe(const KeyValue& kv) {
  return Text(kv.key, "=", kv.value, " create=", kv.create_revision, " mod=", kv.mod_revision,
              " version=", kv.version, " lease=", kv.lease);
}

std::string Describe(const Event& event) {
  return (event.type == Event::Type::kPut ? "put " : "delete ") +
         Text(event.kv, " prev_kv=", event.prev_kv);
}

std::string Describe(const Compare& compare) {
  return Text(compare.keys, " target=", compare.target, " relation=", compare.relation,
              " number=", compare.number, " value=", compare.value);
}

std::string Describe(const Op& op) {
  return std::visit([](const auto& request) { return Describe(request); }, op);
}

std::string Describe(const OpResponse& response) {
  return std::visit([](const auto& inner) { return Describe(inner); }, response);
}

std::string Describe(const RangeRequest& request) {
  return Text("range ", request.keys, " limit=", request.limit, " revision=", request.revision,
              " order=", request.sort_order, " target=", request.sort_target,
              " keys_only=", request.keys_only, " count=", request.count,
              " count_only=", request.count_only, " mod=", request.min_mod_revision, "..",
              request.max_mod_revision, " create=", request.min_create_revision, "..",
              request.max_create_revision);
}

std::string Describe(const PutRequest& request) {
  return Text("put ", request.key, "=", request.value, " lease=", request.lease,
              " prev_kv=", request.prev_kv, " ignore_value=", request.ignore_value,
              " ignore_lease=", request.ignore_lease);
}

std::string Describe(const DeleteRequest& request) {
  return Text("delete ", request.keys, " prev_kv=", request.prev_kv);
}

std::string Describe(const TxnRequest& request) {
  return Text("txn when=", request.when, " then=", request.then, " otherwise=", request.otherwise);
}

std::string Describe(const CompactRequest& request) {
  return Text("compact ", request.revision, " physical=", request.physical);
}

std::string Describe(const WatchRequest& request) {
  return Text("watch ", request.keys, " start=", request.start_revision,
              " prev_kv=", request.prev_kv, " no_put=", request.no_put,
              " no_delete=", request.no_delete);
}

std::string Describe(const RangeResponse& response) {
  return Text("range revision=", response.revision, " more=", response.more,
              " count=", response.count, " kvs=", response.kvs);
}

std::string Describe(const PutResponse& response) {
  return Text("put revision=", response.revision, " prev_kv=", response.prev_kv);
}

std::string Describe(const DeleteResponse& response) {
  return Text("delete revision=", response.revision, " deleted=", response.deleted,
              " prev_kvs=", response.prev_kvs);
}

std::string Describe(const TxnResponse& response) {
  return Text("txn revision=", response.revision, " succeeded=", response.succeeded,
              " responses=", response.responses);
}

std::string Describe(const LeaseResponse& response) {
  return Text("lease ", response.id, " revision=", response.revision,
              " ttl=", response.ttl.count());
}

std::string Describe(const TimeToLiveResponse& response) {
  return Text("lease revision=", response.revision, " granted=", response.granted.count(),
              " keys=", response.keys);
}

}  // namespace skiff
