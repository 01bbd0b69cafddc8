#include "api/event_loop.h"

#include <sys/socket.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <optional>
#include <thread>
#include <unordered_set>
#include <utility>
#include <vector>

#include "raftless/workers.h"
#include "store/mutex.h"

namespace skiff {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// The family matters only to calls that we do not make, so this serves for TCP too.
using AsioSocket =
    asio::basic_stream_socket<asio::local::stream_protocol, asio::io_context::executor_type>;

absl::Status HandshakeStatus(const error_code& error) {
  if (!error) return absl::OkStatus();
  if (error.category() != asio::error::get_ssl_category()) return absl::CancelledError();
  const char* reason = ERR_reason_error_string(static_cast<unsigned>(error.value()));
  return absl::UnauthenticatedError(reason != nullptr ? reason : "the handshake failed");
}

class AsioConnection final : public Connection {
 public:
  explicit AsioConnection(AsioSocket socket) : socket_(std::move(socket)) {}

  void StartTls(SSL* tls, absl::AnyInvocable<void(absl::Status)> then) override {
    tls_ = std::make_unique<asio::ssl::stream<AsioSocket&>>(socket_, tls);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [this, then = std::move(then)](const error_code& error) mutable {
                            is_secure_ = !error;
                            then(HandshakeStatus(error));
                          });
  }

  void Read(std::span<char> room, absl::AnyInvocable<void(std::string_view)> then) override {
    auto done = [room, then = std::move(then)](const error_code&, size_t size) mutable {
      then({room.data(), size});
    };
    const asio::mutable_buffer buffer(room.data(), room.size());
    is_secure_ ? tls_->async_read_some(buffer, std::move(done))
               : socket_.async_read_some(buffer, std::move(done));
  }

  void Write(std::string_view bytes, absl::AnyInvocable<void(bool)> then) override {
    auto done = [this, bytes, then = std::move(then)](const error_code& error,
                                                      size_t size) mutable {
      if (error || size == bytes.size()) return then(!error);
      Write(bytes.substr(size), std::move(then));
    };
    const asio::const_buffer buffer(bytes.data(), bytes.size());
    is_secure_ ? tls_->async_write_some(buffer, std::move(done))
               : socket_.async_write_some(buffer, std::move(done));
  }

  void EndWriting() override { shutdown(socket_.native_handle(), SHUT_WR); }
  void Close() override { Release(); }

  Socket Release() override {
    error_code already_closed;
    return Socket(socket_.release(already_closed));
  }

 private:
  AsioSocket socket_;
  std::unique_ptr<asio::ssl::stream<AsioSocket&>> tls_;
  bool is_secure_ = false;
};

class AsioLoop final : public EventLoop {
 public:
  AsioLoop() {
    // Asio takes its descriptors, or throws, when it makes its first socket.
    const AsioSocket first(*context_);
    thread_ = std::thread([this] {
      NameThisThread("skiff-net");
      context_->run();
    });
  }

  void Post(absl::AnyInvocable<void()> task) override {
    const MutexLock lock(mutex_);
    if (!closed_) asio::post(*context_, std::move(task));
  }

  void Stop(LoopSession::Time::time_point deadline) override {
    {
      const MutexLock lock(mutex_);
      while (!sessions_.empty() && LoopSession::Time::now() < deadline) {
        emptied_.WaitFor(mutex_, deadline - LoopSession::Time::now());
      }
    }
    Post([this] { ForEachSession([](LoopSession& session) { session.End(); }); });
    {
      const MutexLock lock(mutex_);
      closed_ = true;
    }
    keep_running_.reset();
    thread_.join();
    context_.reset();
  }

  std::unique_ptr<Connection> Watch(Socket socket) override {
    AsioSocket watched(*context_);
    error_code error;
    if (watched.assign({}, socket.fd(), error)) return nullptr;
    socket.Release();
    return std::make_unique<AsioConnection>(std::move(watched));
  }

  void Run(const std::shared_ptr<LoopSession>& session) override {
    {
      const MutexLock lock(mutex_);
      sessions_.insert(session);
    }
    session->OnStart();
  }

  void ForEachSession(absl::AnyInvocable<void(LoopSession&)> visit) override {
    for (const std::shared_ptr<LoopSession>& session : Sessions()) visit(*session);
  }

 private:
  void Forget(const std::shared_ptr<LoopSession>& session) override {
    const MutexLock lock(mutex_);
    sessions_.erase(session);
    if (sessions_.empty()) emptied_.NotifyOne();
  }

  std::vector<std::shared_ptr<LoopSession>> Sessions() {
    const MutexLock lock(mutex_);
    return {sessions_.begin(), sessions_.end()};
  }

  std::optional<asio::io_context> context_{std::in_place, /*threads=*/1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{
      context_->get_executor()};
  std::thread thread_;

  Mutex mutex_;
  CondVar emptied_;
  std::unordered_set<std::shared_ptr<LoopSession>> sessions_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

void LoopSession::End() {
  if (std::exchange(has_ended_, true)) return;
  OnEnd();
  loop_.Forget(shared_from_this());
}

absl::StatusOr<std::shared_ptr<EventLoop>> EventLoop::Start() {
  try {
    return std::make_shared<AsioLoop>();
  } catch (const boost::system::system_error& error) {
    return absl::ResourceExhaustedError(error.what());
  }
}

}  // namespace skiff
