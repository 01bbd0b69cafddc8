#include "api/relay.h"

#include <absl/strings/escaping.h>
#include <openssl/rand.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

namespace skiff {
namespace {

// The names are abstract: they start with a zero byte, and are no files.
constexpr std::string_view kNamePrefix = "skiff-relay-";

class Relay final : public LoopSession {
 public:
  Relay(EventLoop& loop, std::unique_ptr<Connection> client, std::unique_ptr<Connection> server,
        RelayedClients::Listing listing)
      : LoopSession(loop),
        client_(std::move(client)),
        server_(std::move(server)),
        listing_(std::move(listing)) {}

  void OnStart() override {
    Pump(*client_, requests_, *server_);
    Pump(*server_, replies_, *client_);
  }

 private:
  void Pump(Connection& from, std::span<char> room, Connection& to) {
    from.Read(room, Then([this, &from, room, &to](std::string_view bytes) {
                if (bytes.empty()) return End();
                to.Write(bytes, Then([this, &from, room, &to](bool ok) {
                           // A server that has closed may have left replies, which are still to be
                           // passed on.
                           ok || &to == server_.get() ? Pump(from, room, to) : End();
                         }));
              }));
  }

  void OnEnd() override {
    client_->Close();
    server_->Close();
  }

  const std::unique_ptr<Connection> client_;
  const std::unique_ptr<Connection> server_;
  const RelayedClients::Listing listing_;
  // Each is the most that one TLS record holds.
  std::array<char, 16 << 10> requests_;
  std::array<char, 16 << 10> replies_;
};

}  // namespace

RelayedClients::Listing RelayedClients::Add(const Socket& relay_end,
                                            const std::string& common_name) {
  // Random, so that no other process can take the name first.
  std::string random(16, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), std::ssize(random)) != 1) {
    return nullptr;
  }
  const std::string name = std::string(kNamePrefix) + absl::BytesToHexString(random);
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, name.size());
  if (bind(relay_end.fd(), reinterpret_cast<const sockaddr*>(&address), size) != 0) return nullptr;

  std::string peer = "unix-abstract:" + name;
  const MutexLock lock(mutex_);
  by_peer_[peer] = std::make_shared<Credentials>(Credentials{.common_name = common_name});
  return {this, [this, peer = std::move(peer)](void*) {
            const MutexLock lock(mutex_);
            by_peer_.erase(peer);
          }};
}

std::shared_ptr<const Credentials> RelayedClients::Find(const std::string& peer) const {
  const MutexLock lock(mutex_);
  const auto found = by_peer_.find(peer);
  return found == by_peer_.end() ? nullptr : found->second;
}

bool RelayedClients::IsImpostor(const Socket& connection) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  if (getpeername(connection.fd(), reinterpret_cast<sockaddr*>(&address), &size) != 0) return true;
  return address.sun_family == AF_UNIX && address.sun_path[0] == '\0' &&
         std::string_view(address.sun_path + 1, kNamePrefix.size()) == kNamePrefix;
}

std::shared_ptr<LoopSession> MakeRelay(EventLoop& loop, std::unique_ptr<Connection> client,
                                       std::unique_ptr<Connection> server,
                                       RelayedClients::Listing listing) {
  return std::make_shared<Relay>(loop, std::move(client), std::move(server), std::move(listing));
}

}  // namespace skiff
