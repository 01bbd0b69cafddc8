#include "embedded.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>
#include <sstream>
#include <thread>

#include "node_calls.h"

namespace skiff::bench {

Embedded::Embedded(const Settings& settings, Side side)
    : directory_(settings.scratch / (side == Side::kSkiff ? "skiff-embedded" : "etcd-embedded")) {
  std::vector<std::string> command = {settings.programs / "etcd-embedded"};
  if (side == Side::kSkiff) command = {settings.programs / "skiff-bench", std::string(kEmbedFlag)};
  command.insert(command.end(), {directory_, std::to_string(settings.keys)});
  int ends[2];
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "sockets can be made");
  socket_ = ends[0];
  process_.Start(command, ends[1]);
  close(ends[1]);
}

Embedded::~Embedded() {
  process_.Stop(SIGKILL);
  close(socket_);
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

void Embedded::AwaitLoading() { Require(ReadLine() == "ready", "the embedded store is loaded"); }

void Embedded::ReadEverything() {
  dprintf(socket_, "scan 0\n");
  Require(ReadLine() == "ready", "the embedded store can be read");
}

Figure Embedded::Run(const char* operation, Time::duration length) {
  dprintf(socket_, "%s %f\n", operation, Seconds(length));
  std::istringstream line(ReadLine());
  Figure figure;
  line >> figure.value >> figure.p50_ms >> figure.p99_ms >> figure.count >> figure.cpu_seconds;
  Require(!line.fail(), "the embedded store gives its figures");
  return figure;
}

std::string Embedded::ReadLine() const {
  std::string line;
  for (char next = 0; read(socket_, &next, 1) == 1 && next != '\n';) line += next;
  return line;
}

Round EmbeddedGet(Embedded& store) {
  store.ReadEverything();
  return [&store](Time::duration length) -> Figures { return {store.Run("get", length)}; };
}

Round EmbeddedPut(Embedded& store) {
  return [&store](Time::duration length) -> Figures { return {store.Run("put", length)}; };
}

int EmbedSkiff(const std::filesystem::path& directory, int64_t keys) {
  const std::unique_ptr<Node> node = Node::Open(directory).value();
  Fill(*node, 0, keys);
  std::cout << "ready\n" << std::flush;
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  std::string operation;
  for (double seconds = 0; std::cin >> operation >> seconds;) {
    if (operation == "scan") {
      Scan(*node, keys);
      std::cout << "ready\n" << std::flush;
      continue;
    }
    const Time::duration length = FromSeconds(seconds);
    const Figure figure = operation == "get"
                              ? Repeat(cores, length, [&] { GetAny(*node, keys); })
                              : Repeat(kInFlight, length, [&] { PutAny(*node, keys); });
    std::cout << figure.value << " " << figure.p50_ms << " " << figure.p99_ms << " " << figure.count
              << " " << figure.cpu_seconds << "\n"
              << std::flush;
  }
  return 0;
}

}  // namespace skiff::bench
