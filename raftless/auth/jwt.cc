#include "raftless/auth/jwt.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <limits>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "raftless/auth/jwt_signer.h"
#include "store/base/mutex.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

using nlohmann::json;

constexpr size_t kMaxRemembered = 10'000;

std::string Encode(const json& part) {
  return absl::WebSafeBase64Escape(part.dump(-1, ' ', false, json::error_handler_t::replace));
}

// Anything but a JSON object gives an empty one.
json Decode(const std::string& part) {
  std::string text;
  if (!absl::WebSafeBase64Unescape(part, &text)) return json::object();
  json value = json::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_object() ? value : json::object();
}

class JwtTokens final : public Tokens {
 public:
  JwtTokens(Signer signer, absl::Duration ttl, const Clock& clock)
      : signer_(std::move(signer)), ttl_(ttl), clock_(clock) {}

  absl::StatusOr<std::string> Issue(const Login& login) override {
    const auto expiry = static_cast<int64_t>(Seconds() + absl::ToDoubleSeconds(ttl_));
    const std::string message =
        Encode({{"alg", signer_.method()}, {"typ", "JWT"}}) + "." +
        Encode({{"username", login.user}, {"revision", login.revision}, {"exp", expiry}});
    SKIFF_ASSIGN(const std::string signature, signer_.Sign(message));
    return message + "." + absl::WebSafeBase64Escape(signature);
  }

  std::optional<Login> Read(const std::string& token) override {
    std::optional<Claims> claims = Recall(token);
    if (!claims) {
      claims = Verify(token);
      if (!claims) return std::nullopt;
      Remember(token, *claims);
    }
    const double now = Seconds();
    if (now < claims->not_before || now >= claims->expiry) return std::nullopt;
    return std::move(claims->login);
  }

  void Forget() override {
    const MutexLock lock(mutex_);
    verified_.clear();
  }

 private:
  struct Claims {
    Login login;
    double not_before;
    double expiry;
  };

  double Seconds() const {
    return std::chrono::duration<double>(clock_.WallTime().time_since_epoch()).count();
  }

  // Nothing is parsed until the signature is known to be ours.
  std::optional<Claims> Verify(const std::string& token) const {
    const std::vector<std::string> parts = absl::StrSplit(token, absl::MaxSplits('.', 2));
    std::string signature;
    if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[2], &signature) ||
        !signer_.Verify(parts[0] + "." + parts[1], signature) ||
        Decode(parts[0])["alg"] != signer_.method()) {
      return std::nullopt;
    }
    json claims = Decode(parts[1]);
    claims.emplace("nbf", 0);
    claims.emplace("exp", std::numeric_limits<double>::max());
    if (!claims["username"].is_string() || !claims["revision"].is_number() ||
        !claims["nbf"].is_number() || !claims["exp"].is_number()) {
      return std::nullopt;
    }
    const double revision = std::clamp<double>(claims["revision"], 0, 0x1p62);
    return Claims{
        {claims["username"], static_cast<int64_t>(revision)}, claims["nbf"], claims["exp"]};
  }

  // Verified tokens are cached, because a signature takes longer to check than most requests take
  // to answer.
  std::optional<Claims> Recall(const std::string& token) {
    const MutexLock lock(mutex_);
    const auto it = verified_.find(token);
    if (it == verified_.end()) return std::nullopt;
    return it->second;
  }

  void Remember(const std::string& token, const Claims& claims) {
    const MutexLock lock(mutex_);
    if (verified_.size() >= kMaxRemembered) verified_.clear();
    verified_.emplace(token, claims);
  }

  const Signer signer_;
  const absl::Duration ttl_;
  const Clock& clock_;

  Mutex mutex_;
  absl::flat_hash_map<std::string, Claims> verified_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> CreateJwtTokens(std::map<std::string, std::string> settings,
                                                        const Clock& clock) {
  const auto take = [&](const char* name) {
    std::string value = std::move(settings[name]);
    settings.erase(name);
    return value;
  };
  absl::Duration ttl = absl::Minutes(5);
  if (const std::string text = take("ttl"); !text.empty()) {
    if (!absl::ParseDuration(text, &ttl) || ttl <= absl::ZeroDuration() ||
        ttl > absl::Nanoseconds(std::numeric_limits<int64_t>::max())) {
      return absl::InvalidArgumentError("ttl must be a positive duration, such as 5m");
    }
  }
  SKIFF_ASSIGN(Signer signer, Signer::Load(take("sign-method"), take("priv-key"), take("pub-key")));
  if (!settings.empty()) {
    return absl::InvalidArgumentError("\"" + settings.begin()->first +
                                      "\" is not one of sign-method, priv-key, pub-key and ttl");
  }
  return std::make_unique<JwtTokens>(std::move(signer), ttl, clock);
}

}  // namespace skiff
