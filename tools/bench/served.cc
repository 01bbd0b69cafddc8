#include "served.h"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

namespace skiff::bench {
namespace {

using namespace std::chrono_literals;

int FreePort() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  Require(bind(fd, generic, size) == 0 && getsockname(fd, generic, &size) == 0, "a port is free");
  close(fd);
  return ntohs(address.sin_port);
}

std::string Url(int port) { return "http://127.0.0.1:" + std::to_string(port); }

}  // namespace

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

Served::Served(const Settings& settings, std::vector<std::string> command)
    : settings(settings),
      command_(std::move(command)),
      directory_(settings.scratch / "served"),
      port_(FreePort()) {
  command_.insert(command_.end(), {"--data-dir", directory_, "--log-level=fatal",
                                   "--listen-peer-urls", Url(FreePort()), "--advertise-client-urls",
                                   Url(port_), "--listen-client-urls", Url(port_)});
}

Served::~Served() {
  if (pid_ != 0) Stop(SIGKILL);
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

Time::duration Served::Start() {
  std::vector<char*> arguments;
  arguments.reserve(command_.size() + 1);
  for (std::string& word : command_) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  Require(access(arguments[0], X_OK) == 0, command_[0] + " has been built");
  const int64_t newest = modified.empty() ? 0 : std::ranges::max(modified);
  const Time::time_point start = Time::now();
  pid_ = fork();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char* no_settings[] = {nullptr};
    execve(arguments[0], arguments.data(), no_settings);
    _exit(127);
  }
  Require(pid_ > 0, "a process can be started");
  for (;; std::this_thread::sleep_for(1ms)) {
    if (const auto client = H2Client::Connect(port_, 1)) {
      const std::string reply = client->Ask(kRange, Message({{1, Key("/key/", 0)}}));
      Require(modified.empty() || (FieldOf(FieldOf(reply, 2).bytes, 3).value == modified[0] &&
                                   RevisionOf(reply) >= newest),
              "a restart loses nothing");
      return Time::now() - start;
    }
    if (waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
    Require(pid_ != 0, command_[0] + " starts");
  }
}

void Served::Stop(int signal) {
  kill(pid_, signal);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

std::unique_ptr<H2Client> Served::Connect(int connections) const {
  std::unique_ptr<H2Client> client = H2Client::Connect(port_, connections);
  Require(client != nullptr, "the server is listening");
  return client;
}

Figure Drive(const Served& server, H2Client& client, int in_flight,
             const std::function<bool(int64_t)>& goes_on, const Sender& send) {
  struct Loop {
    void Next() {
      if (!goes_on(sent)) return;
      send(sent++, [this, start = Time::now()] {
        watch.Note(start);
        ++ended;
        Next();
      });
    }

    const std::function<bool(int64_t)>& goes_on;
    const Sender& send;
    Stopwatch watch;
    int64_t sent = 0;
    int64_t ended = 0;
  } loop{goes_on, send, Stopwatch(server.pid())};
  while (in_flight-- > 0) loop.Next();
  client.RunUntil([&] { return loop.ended == loop.sent; });
  return loop.watch.Rate(loop.ended);
}

Figure DriveForAWhile(const Served& server, H2Client& client, int in_flight, const Sender& send) {
  return Drive(server, client, in_flight, For(server.settings.duration), send);
}

Figure DriveExactly(const Served& server, H2Client& client, int64_t count, const Sender& send) {
  return Drive(server, client, kInFlight, [count](int64_t sent) { return sent < count; }, send);
}

}  // namespace skiff::bench
