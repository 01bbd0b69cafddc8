// A read stays under way while a request is answered, which is how we learn that the client has
// gone.
#include "api/http_session.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <utility>

#include "api/backend.h"
#include "api/http_parser.h"
#include "api/unsent_replies.h"

namespace skiff {
namespace {

// A request that has begun must keep coming. Between requests a client may rest as long as it
// likes.
constexpr std::chrono::seconds kHeadPatience{10};
constexpr std::chrono::seconds kBodyPatience{60};
// Closing a socket with input unread resets it, and the client would never see why it was refused.
constexpr std::chrono::seconds kLinger{2};
constexpr LoopSession::Time::time_point kNever = LoopSession::Time::time_point::max();

class HttpSession final : public LoopSession, private HttpExchange {
 public:
  HttpSession(EventLoop& loop, const Backend& backend, const HttpRoutes& routes, HttpClient client)
      : LoopSession(loop),
        routes_(routes),
        memory_(backend.engine->meter().memory()),
        // Room for the largest message in JSON, which spells three bytes with four.
        max_body_bytes_(2 * backend.max_message_bytes()),
        client_(std::move(client)),
        deadline_(client_.deadline) {}

  void OnStart() override { OnRead(client_.first_bytes); }

  void OnTick(Time::time_point now) override {
    const bool is_hoarding = held_bytes() >= UnsentReplies::kLargeBytes && memory_.is_half_used() &&
                             now - holding_since_ > UnsentReplies::kPatience;
    if (now > deadline_ || is_hoarding) End();
  }

  void OnDrain() override {
    if (state_ == State::kReceiving || state_ == State::kRefused) return End();
    keep_alive_ = false;
    if (handler_ != nullptr && state_ == State::kAnswering) handler_->OnDrain();
  }

 private:
  enum class State { kReceiving, kAnswering, kAnswered, kRefused };
  using Stage = HttpParser::Stage;

  void OnEnd() override {
    client_.connection->Close();
    written_ = nullptr;
    handler_.reset();
  }

  // The request.

  void MaybeRead() {
    // Requests sent ahead of their turn wait in the kernel, past this much.
    if (state_ != State::kReceiving && input_.size() > HttpParser::kMaxHeadBytes) return;
    if (has_ended() || std::exchange(is_reading_, true)) return;
    client_.connection->Read(room_, Then([this](std::string_view bytes) { OnRead(bytes); }));
  }

  void OnRead(std::string_view bytes) {
    is_reading_ = false;
    if (bytes.empty()) {
      // The client may have closed only its own half, so let it have an answer that is ready.
      if (state_ == State::kAnswered) return OnDrain();
      return End();
    }
    if (state_ != State::kRefused) input_ += bytes;
    if (state_ == State::kReceiving) Parse();
    MaybeRead();
  }

  void Parse() {
    if (parser_ == nullptr) {
      // Some clients follow a body with a blank line.
      input_.erase(0, input_.find_first_not_of("\r\n"));
      if (input_.empty()) return;
      parser_ = HttpParser::Create(max_body_bytes_);
      holding_since_ = Time::now();
      deadline_ = std::min(deadline_, holding_since_ + kHeadPatience);
    }
    const HttpParser::Result& parsed = parser_->result();
    const Stage before = parsed.stage;
    input_.erase(0, parser_->Feed(input_));

    if (parsed.stage == Stage::kDone) return Answer();
    if (parsed.stage == Stage::kRefused) return Refuse(parsed.status, parsed.problem);
    if (parsed.stage == Stage::kHead) return;
    if (before == Stage::kHead) {
      deadline_ = Time::now() + kBodyPatience;
      if (parsed.expects_continue) Send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    Recharge();
    if (parsed.body_bytes >= UnsentReplies::kLargeBytes &&
        memory_.used_bytes() > memory_.limit_bytes()) {
      Refuse(429, "etcdserver: too many requests");
    }
  }

  void Refuse(int status, const std::string& problem) {
    state_ = State::kRefused;
    keep_alive_ = false;
    deadline_ = Time::now() + kLinger;
    Send(absl::StrCat(Head(status, {{"Content-Type", "text/plain; charset=utf-8"}}),
                      "Content-Length: ", problem.size() + 1, "\r\n\r\n", problem, "\n"));
    parser_.reset();
    input_.clear();
  }

  void Answer() {
    HttpParser::Result& parsed = parser_->result();
    parsed.request.is_secure = client_.is_secure;
    parsed.request.common_name = client_.common_name;
    state_ = State::kAnswering;
    keep_alive_ = parsed.keep_alive;
    deadline_ = kNever;
    Recharge();
    handler_ = routes_(*this);
  }

  // The response.

  const HttpRequest& request() const override { return parser_->result().request; }
  std::shared_ptr<Executor> executor() const override { return loop().shared_from_this(); }

  bool is_answering() const { return state_ == State::kAnswering && !has_ended(); }
  bool wants_body() const { return request().method != "HEAD"; }
  bool knows_chunks() const { return !parser_->result().is_http_1_0; }

  // All but the header that says where the body ends, and the blank line.
  std::string Head(int status, const HttpHeaders& headers) const {
    std::string head =
        absl::StrCat("HTTP/1.1 ", status, " ", std::string(HttpReason(status)), "\r\n");
    for (const auto& [name, value] : headers) absl::StrAppend(&head, name, ": ", value, "\r\n");
    if (!keep_alive_) {
      head += "Connection: close\r\n";
    } else if (!knows_chunks()) {
      head += "Connection: keep-alive\r\n";
    }
    return head;
  }

  void Respond(int status, HttpHeaders headers, std::string body) override {
    if (!is_answering()) return;
    state_ = State::kAnswered;
    Send(absl::StrCat(Head(status, headers), "Content-Length: ", body.size(), "\r\n\r\n",
                      wants_body() ? absl::string_view(body) : ""));
  }

  void StartChunks(int status, HttpHeaders headers) override {
    if (!is_answering()) return;
    // Without chunks, only the end of the connection can mark the end of the body.
    if (!knows_chunks()) keep_alive_ = false;
    Send(Head(status, headers) + (knows_chunks() ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n"));
  }

  void WriteChunk(std::string bytes, absl::AnyInvocable<void()> written) override {
    if (!is_answering()) return;
    written_ = std::move(written);
    // An empty chunk would end the response.
    if (bytes.empty() || !wants_body()) return Send("");
    if (!knows_chunks()) return Send(std::move(bytes));
    Send(absl::StrCat(absl::Hex(bytes.size()), "\r\n", bytes, "\r\n"));
  }

  void EndChunks() override {
    if (!is_answering()) return;
    state_ = State::kAnswered;
    Send(knows_chunks() && wants_body() ? "0\r\n\r\n" : "");
  }

  void Send(std::string bytes) {
    if (std::exchange(is_writing_, true)) {
      queued_ += bytes;
    } else {
      output_ = std::move(bytes);
      holding_since_ = Time::now();
      client_.connection->Write(output_, Then([this](bool ok) { ok ? OnWritten() : End(); }));
    }
    Recharge();
  }

  void OnWritten() {
    is_writing_ = false;
    std::string().swap(output_);
    if (!queued_.empty()) return Send(std::exchange(queued_, {}));
    Recharge();
    if (state_ == State::kRefused) return client_.connection->EndWriting();
    if (state_ == State::kAnswered) return keep_alive_ ? AwaitNextRequest() : End();
    if (written_) std::exchange(written_, nullptr)();
  }

  void AwaitNextRequest() {
    written_ = nullptr;
    handler_.reset();
    parser_.reset();
    state_ = State::kReceiving;
    Parse();
    MaybeRead();
  }

  // The memory that is waiting for the client: a body half sent, or a response half read.
  size_t held_bytes() const {
    const bool has_part = state_ == State::kReceiving && parser_ != nullptr;
    return (has_part ? parser_->result().body_bytes : 0) + output_.size() + queued_.size();
  }

  void Recharge() { charge_ = memory_.Add(static_cast<int64_t>(held_bytes())); }

  const HttpRoutes& routes_;
  ByteBudget& memory_;
  const size_t max_body_bytes_;
  const HttpClient client_;

  State state_ = State::kReceiving;
  bool keep_alive_ = false;
  Time::time_point deadline_;
  Time::time_point holding_since_;
  ByteBudget::Charge charge_;

  std::array<char, 8 << 10> room_;
  bool is_reading_ = false;
  std::string input_;                   // Read, and not yet parsed.
  std::unique_ptr<HttpParser> parser_;  // Null between requests.

  bool is_writing_ = false;
  std::string output_;  // Being written.
  std::string queued_;  // To follow it.
  absl::AnyInvocable<void()> written_;
  std::shared_ptr<HttpHandler> handler_;
};

}  // namespace

std::shared_ptr<LoopSession> MakeHttpSession(EventLoop& loop, const Backend& backend,
                                             const HttpRoutes& routes, HttpClient client) {
  return std::make_shared<HttpSession>(loop, backend, routes, std::move(client));
}

}  // namespace skiff
