// Requests and replies as text, for failure messages.
#pragma once

#include <absl/status/statusor.h>
#include <skiff/requests.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace skiff {

std::string Describe(const std::string& bytes);
std::string Describe(std::monostate);
std::string Describe(Revision revision);
std::string Describe(LeaseId id);
std::string Describe(const KeyRange& keys);
std::string Describe(const KeyValue& kv);
std::string Describe(const Event& event);
std::string Describe(const Compare& compare);
std::string Describe(const Op& op);
std::string Describe(const OpResponse& response);
std::string Describe(const RangeRequest& request);
std::string Describe(const PutRequest& request);
std::string Describe(const DeleteRequest& request);
std::string Describe(const TxnRequest& request);
std::string Describe(const CompactRequest& request);
std::string Describe(const WatchRequest& request);
std::string Describe(const RangeResponse& response);
std::string Describe(const PutResponse& response);
std::string Describe(const DeleteResponse& response);
std::string Describe(const TxnResponse& response);
std::string Describe(const LeaseResponse& response);
std::string Describe(const TimeToLiveResponse& response);

template <typename T>
std::string Describe(const std::optional<T>& item) {
  return item ? Describe(*item) : "none";
}

template <typename T>
std::string Describe(const std::vector<T>& items) {
  std::string text = "[";
  for (const T& item : items) text += "\n  " + Describe(item);
  return text + "]";
}

template <typename T>
std::string Describe(const absl::StatusOr<T>& result) {
  return result.ok() ? Describe(*result) : result.status().ToString();
}

}  // namespace skiff
