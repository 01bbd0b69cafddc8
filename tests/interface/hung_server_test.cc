// A server that takes connections and never answers. The client's own timeout is an hour, so a test
// ends only if what it tries gives up by itself.

#include <skiff/async_kv.h>
#include <skiff/lock.h>
#include <skiff/mirror.h>
#include <skiff/snowflake.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <future>

#include "fixture.h"
#include "store/base/unique_fd.h"

namespace skiff {
namespace {

using std::chrono::steady_clock;

class HungServerTest : public testing::Test {
 protected:
  void Hang() {
    host_.server.reset();
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.copy(address.sun_path, sizeof address.sun_path - 1);
    listener_ = UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ASSERT_EQ(bind(listener_.fd(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    ASSERT_EQ(listen(listener_.fd(), 16), 0);
    // This finds that the old connection has gone.
    ASSERT_FALSE(WithLimits(*client_, Soon())->Get("a").ok());
  }

  void Recover() {
    listener_ = UniqueFd();
    std::filesystem::remove(path_);
    host_.Serve();
  }

  static CallLimits Soon() { return {steady_clock::now() + 50ms}; }

  Host host_;
  const std::string path_ = host_.directory.path() / "socket";
  UniqueFd listener_;
  std::unique_ptr<Client> client_ = Must(Client::Connect({host_.url}, {.timeout = 1h}));
};

TEST_F(HungServerTest, CallsEndAtTheirLimits) {
  Hang();
  EXPECT_CODE(WithLimits(*client_, Soon())->Put("a", "v"), kDeadlineExceeded);
  EXPECT_CODE(WithLimits(*client_, Soon())->Watch({"a"}), kDeadlineExceeded);
  EXPECT_CODE(Mirror::Start(*WithLimits(*client_, Soon()), ""), kDeadlineExceeded);

  const auto async = Must(AsyncKv::Create(*client_));
  std::stop_source stop;
  absl::Status stopped;
  async->Get("a").Within({.stop = stop.get_token()}).Then([&](const auto& got) {
    stopped = got.status();
  });
  async->Get("a").Within(Soon()).Then([&](const auto& got) {
    EXPECT_CODE(got, kDeadlineExceeded);
    stop.request_stop();
  });
  async->Run();
  EXPECT_CODE(stopped, kCancelled);
}

TEST_F(HungServerTest, AWaitForALockHeedsItsTimeoutAndItsStopToken) {
  const auto session = Must(Session::Start(*client_, 1h));
  Hang();
  for (Session* shared : {static_cast<Session*>(nullptr), session.get()}) {
    EXPECT_CODE(Lock::Acquire(*client_, "lock", {.timeout = 100ms, .session = shared}),
                kDeadlineExceeded);
    std::stop_source stop;
    auto waiting = std::async([&] {
      return Lock::Acquire(*client_, "lock", {.stop = stop.get_token(), .session = shared});
    });
    EXPECT_EQ(waiting.wait_for(20ms), std::future_status::timeout);
    stop.request_stop();
    EXPECT_CODE(waiting.get(), kCancelled);
  }
  EXPECT_CODE(Election(*client_, "lock").WaitForChange(std::nullopt, {.timeout = 100ms}),
              kDeadlineExceeded);
}

TEST_F(HungServerTest, DestructorsDoNotWaitForIt) {
  auto lock = Must(Lock::Acquire(*client_, "lock", {.ttl = 1h}));
  auto session = Must(Session::Start(*client_, 1h));
  auto ids = Must(Snowflake::Start(*client_, "ids", {.machine = {.reservation = 30ms}}));
  auto mirror = Must(Mirror::Start(*client_, ""));
  Hang();
  lock.reset();
  session.reset();
  ids.reset();
  mirror.reset();
  client_.reset();
  EXPECT_EQ(Must(host_.node->Leases()).size(), 2) << "they are left to expire";
}

TEST_F(HungServerTest, ASharedSessionFinishesAReleaseOnceTheServerIsBack) {
  const auto session = Must(Session::Start(*client_, 1h));
  auto lock = Must(Lock::Acquire(*client_, "lock", {.session = session.get()}));
  Hang();
  lock.reset();
  EXPECT_EQ(Must(host_.node->List("lock/")).size(), 1);
  Recover();
  EXPECT_OK(Lock::Acquire(*host_.node, "lock", {.timeout = kTimeout}));
  EXPECT_OK(session->status());
}

}  // namespace
}  // namespace skiff
