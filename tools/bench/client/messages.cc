#include "client/messages.h"

#include "measure.h"

namespace skiff::bench {

std::string Message(
    std::initializer_list<std::pair<int, std::variant<int64_t, std::string_view>>> fields) {
  std::string message;
  for (const auto& field : fields) {
    std::visit([&](auto value) { PutField(message, field.first, value); }, field.second);
  }
  return message;
}

ProtoField FieldOf(std::string_view message, int number) {
  ProtoField found;
  const auto visit = [&](const ProtoField& field) {
    found = field.number == number ? field : found;
  };
  Require(ForEachField(message, "reply", visit).ok(), "a reply can be read");
  return found;
}

int64_t CountFields(std::string_view message, int number, std::string_view& last) {
  int64_t count = 0;
  const auto visit = [&](const ProtoField& field) {
    if (field.number != number) return;
    ++count;
    last = field.bytes;
  };
  Require(ForEachField(message, "reply", visit).ok(), "a reply can be read");
  return count;
}

std::string TxnPut(std::string_view key, std::string_view value, int64_t lease) {
  return Message({{2, Message({{2, Message({{1, key}, {2, value}, {3, lease}})}})}});
}

std::string TxnDelete(std::string_view key) {
  return Message({{2, Message({{3, Message({{1, key}})}})}});
}

}  // namespace skiff::bench
