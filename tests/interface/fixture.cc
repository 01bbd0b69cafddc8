#include "fixture.h"

#include <absl/strings/str_split.h>

#include <cstdlib>
#include <random>

namespace skiff {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> Stores() {
  if (Variable("SKIFF_TEST_ENDPOINTS").empty()) return {"embedded", "served"};
  return {"remote"};
}

}  // namespace

Interface::Interface() : prefix_("/suite/" + std::to_string(std::random_device()()) + "/") {
  if (GetParam() != "remote") host_ = std::make_unique<Host>();
  if (GetParam() == "served") client_ = Must(Client::Connect({host_->url}, {.timeout = kTimeout}));
  if (GetParam() == "remote") {
    client_ = Must(Client::Connect(absl::StrSplit(Variable("SKIFF_TEST_ENDPOINTS"), ','),
                                   {.timeout = 10s,
                                    .user = Variable("SKIFF_TEST_USER"),
                                    .password = Variable("SKIFF_TEST_PASSWORD"),
                                    .ca_file = Variable("SKIFF_TEST_CA"),
                                    .cert_file = Variable("SKIFF_TEST_CERT"),
                                    .key_file = Variable("SKIFF_TEST_KEY")}));
  }
}

std::vector<Event> Interface::Take(Watcher& watcher, size_t count) {
  std::vector<Event> events;
  while (events.size() < count) {
    const WatchResponse response = Must(watcher.Next(kTimeout));
    events.insert(events.end(), response.events.begin(), response.events.end());
  }
  return events;
}

INSTANTIATE_TEST_SUITE_P(, Interface, testing::ValuesIn(Stores()),
                         [](const auto& info) { return info.param; });

}  // namespace skiff
