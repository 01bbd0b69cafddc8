#pragma once

#include <absl/status/statusor.h>
#include <skiff/clock.h>
#include <skiff/node_options.h>

#include <memory>
#include <optional>
#include <string>

namespace skiff {

// What a token stands for.
struct Login {
  std::string user{};
  int64_t revision = 0;  // The auth revision at which the password was checked.
  // A token that carries this lasts until the password changes. A token without it goes stale when
  // the auth revision changes.
  std::optional<std::string> password_hash{};
};

// Any thread may call.
class Tokens {
 public:
  // Creates the kind of tokens that `options` name. `clock` must outlive them.
  static absl::StatusOr<std::unique_ptr<Tokens>> Create(const AuthOptions& options,
                                                        const Clock& clock);
  virtual ~Tokens() = default;

  virtual absl::StatusOr<std::string> Issue(const Login& login) = 0;
  // Nothing if the token is not ours or has expired.
  virtual std::optional<Login> Read(const std::string& token) = 0;
  // Drops whatever is held in memory.
  virtual void Forget() = 0;
};

}  // namespace skiff
