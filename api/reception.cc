#include "api/reception.h"

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <latch>
#include <utility>
#include <vector>

#include "api/acceptor.h"
#include "api/backend.h"
#include "api/event_loop.h"
#include "api/http_session.h"
#include "api/serving.h"
#include "raftless/log.h"
#include "raftless/ticker.h"
#include "store/status_macros.h"

namespace skiff {
namespace {

using Time = LoopSession::Time;

// How HTTP/2 starts, and no request of HTTP/1.
constexpr std::string_view kHttp2Start = "PRI ";

// What all new connections share.
struct Lobby {
  // Logs at most once a second, since anyone who can connect can cause this.
  void ReportRefusal(const std::string& reason) {
    Time::time_point due = next_report.load();
    const Time::time_point now = Time::now();
    if (now < due || !next_report.compare_exchange_strong(due, now + std::chrono::seconds(1)))
      return;
    Log(backend.engine->options(), LogLevel::kWarning, "refused a TLS connection: " + reason);
  }

  const Backend& backend;
  RelayedClients* const clients;
  std::atomic<Time::time_point> next_report{};
};

// A connection whose protocol is not yet known.
class Greeting final : public LoopSession {
 public:
  Greeting(EventLoop& loop, Lobby& lobby, std::unique_ptr<Connection> connection,
           Protocols protocols, std::shared_ptr<const TlsContext> tls)
      : LoopSession(loop),
        lobby_(lobby),
        protocols_(protocols),
        tls_(std::move(tls)),
        client_{.connection = std::move(connection),
                .is_secure = tls_ != nullptr,
                .deadline = Time::now() + kGreetingPatience} {}

  void OnStart() override { tls_ ? ShakeHands() : Sniff(); }

  void OnTick(Time::time_point now) override {
    if (now > client_.deadline) End();
  }

  void OnDrain() override { End(); }

 private:
  void OnEnd() override {
    if (client_.connection != nullptr) client_.connection->Close();
  }

  void ShakeHands() {
    ssl_st* state = tls_->NewConnection(protocols_.grpc != nullptr, protocols_.http != nullptr);
    if (state == nullptr) return End();
    client_.connection->StartTls(
        state, Then([this, state](const absl::Status& status) {
          if (status.ok()) {
            client_.common_name = CommonName(state);
            return Sniff();
          }
          if (absl::IsCancelled(status)) return End();
          lobby_.ReportRefusal(CertificateProblem(state).value_or(std::string(status.message())));
          // Closing with input unread would reset the connection, and lose the alert that says why.
          client_.connection->EndWriting();
          Discard();
        }));
  }

  void Discard() {
    client_.connection->Read(
        room_, Then([this](std::string_view bytes) { bytes.empty() ? End() : Discard(); }));
  }

  void Sniff() {
    client_.connection->Read(room_, Then([this](std::string_view bytes) {
                               if (bytes.empty()) return End();
                               client_.first_bytes += bytes;
                               if (client_.first_bytes.starts_with(kHttp2Start)) {
                                 if (protocols_.grpc != nullptr)
                                   tls_ ? RelayToGrpc() : PassToGrpc();
                               } else if (kHttp2Start.starts_with(client_.first_bytes)) {
                                 return Sniff();
                               } else if (protocols_.http != nullptr) {
                                 loop().Run(MakeHttpSession(loop(), lobby_.backend,
                                                            *protocols_.http, std::move(client_)));
                               }
                               End();
                             }));
  }

  void PassToGrpc() {
    Socket socket = client_.connection->Release();
    if (lobby_.clients != nullptr && RelayedClients::IsImpostor(socket)) return;
    protocols_.grpc->Adopt(std::move(socket), client_.first_bytes);
  }

  void RelayToGrpc() {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) return;
    Socket ours(ends[0]);
    Socket theirs(ends[1]);
    if (IsReservedForStore(theirs)) return;

    RelayedClients::Listing listing;
    if (lobby_.clients != nullptr && client_.common_name) {
      listing = lobby_.clients->Add(ours, *client_.common_name);
      if (listing == nullptr) return lobby_.ReportRefusal("cannot name an abstract unix socket");
    }
    std::unique_ptr<Connection> server = loop().Watch(std::move(ours));
    if (server == nullptr) return;
    protocols_.grpc->Adopt(std::move(theirs), client_.first_bytes);
    loop().Run(
        MakeRelay(loop(), std::move(client_.connection), std::move(server), std::move(listing)));
  }

  Lobby& lobby_;
  const Protocols protocols_;
  const std::shared_ptr<const TlsContext> tls_;
  HttpClient client_;
  std::array<char, 1024> room_;
};

class LoopsReception final : public Reception {
 public:
  LoopsReception(const Backend& backend, RelayedClients* clients) : lobby_{backend, clients} {}

  absl::Status Start() {
    for (int i = 0; i < ServingThreads(); ++i) {
      SKIFF_ASSIGN(std::shared_ptr<EventLoop> loop, EventLoop::Start());
      loops_.push_back(std::move(loop));
    }
    ticker_.Start([this] {
      Tick();
      return RunningClock::kHeartbeat;
    });
    return absl::OkStatus();
  }

  ~LoopsReception() override {
    ticker_.Stop();
    for (const auto& loop : loops_) loop->Stop(stop_by_);
  }

  void Admit(Socket socket, Protocols protocols, std::shared_ptr<const TlsContext> tls) override {
    EventLoop& loop = *loops_[admitted_++ % loops_.size()];
    loop.Post([this, &loop, socket = std::move(socket), protocols, tls = std::move(tls)]() mutable {
      if (std::unique_ptr<Connection> connection = loop.Watch(std::move(socket))) {
        loop.Run(std::make_shared<Greeting>(loop, lobby_, std::move(connection), protocols,
                                            std::move(tls)));
      }
    });
  }

  void Drain() override {
    stop_by_ = Time::now() + kStopGrace;
    const auto done = std::make_shared<std::latch>(std::ssize(loops_));
    for (const auto& loop : loops_) {
      loop->Post([&loop, done] {
        loop->ForEachSession([](LoopSession& session) { session.OnDrain(); });
        done->count_down();
      });
    }
    done->wait();
  }

 private:
  void Tick() {
    // Keep-alives wait while a loop is held up, so leases must wait too.
    const RunningClock::Expectation turn = lobby_.backend.engine->running_clock().Expect();
    const bool is_second = ++ticks_ % (std::chrono::seconds(1) / RunningClock::kHeartbeat) == 0;
    for (const auto& loop : loops_) {
      loop->Post([&loop, turn, is_second] {
        if (!is_second) return;
        loop->ForEachSession([now = Time::now()](LoopSession& session) { session.OnTick(now); });
      });
    }
  }

  Lobby lobby_;
  std::vector<std::shared_ptr<EventLoop>> loops_;
  size_t admitted_ = 0;
  int64_t ticks_ = 0;
  Time::time_point stop_by_;
  Ticker ticker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reception>> Reception::Start(const Backend& backend,
                                                            RelayedClients* clients) {
  auto reception = std::make_unique<LoopsReception>(backend, clients);
  SKIFF_TRY(reception->Start());
  return reception;
}

}  // namespace skiff
