#include "api/net/connection.h"

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include <algorithm>

#include "support/status.h"
#include "support/test_loop.h"

namespace skiff {
namespace {

// Takes `expected_bytes`, and reports the most reads that came in one turn.
class Sink final : public Connection {
 public:
  Sink(EventLoop& loop, NewClient client, size_t expected_bytes, std::promise<int>& result)
      : Connection(loop, std::move(client)), missing_bytes_(expected_bytes), result_(result) {}

  void OnTick(EventLoop::Time::time_point) override {}
  void OnDrain() override { Close(); }

 private:
  void OnInput(std::string_view bytes) override {
    if (bytes.empty()) return;
    if (reads_++ == 0) loop().Defer(IfOpen([this] { reads_ = 0; }));
    most_reads_ = std::max(most_reads_, reads_);
    missing_bytes_ -= bytes.size();
    if (missing_bytes_ == 0) result_.set_value(most_reads_);
  }

  void Produce(std::string&) override {}

  size_t missing_bytes_;
  std::promise<int>& result_;
  int reads_ = 0;
  int most_reads_ = 0;
};

// It needs no certificate.
SSL* NewAnonymousTls() {
  SSL_CTX* const context = SSL_CTX_new(TLS_method());
  SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "AECDH-AES128-SHA:@SECLEVEL=0");
  SSL* const tls = SSL_new(context);
  SSL_CTX_free(context);
  return tls;
}

TEST(ConnectionTest, InputThatTlsHoldsIsAllReadButOnlyOncePerTurn) {
  std::pair<UniqueFd, UniqueFd> ends = SocketPair();
  StreamSocket server(std::move(ends.first));
  server.StartTls(NewAnonymousTls());
  const std::unique_ptr<SSL, decltype(&SSL_free)> client(NewAnonymousTls(), SSL_free);
  SSL_set_fd(client.get(), ends.second.fd());
  while (SSL_connect(client.get()) != 1) Must(server.Handshake());

  // Records of this size never end where a read does.
  const std::string record(10'000, 'q');
  size_t sent = 0;
  while (SSL_write(client.get(), record.data(), static_cast<int>(record.size())) > 0) {
    sent += record.size();
  }
  std::promise<int> most_reads;
  TestLoop loop;
  loop.Run([&] {
    loop->Add(std::make_shared<Sink>(*loop, NewClient{std::move(server)}, sent, most_reads));
  });
  // The count starts afresh in the middle of a turn, so it can take in one read of the next.
  EXPECT_LE(most_reads.get_future().get(), 2);
}

}  // namespace
}  // namespace skiff
