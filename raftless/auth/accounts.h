#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "raftless/auth/records.h"

namespace skiff {

// Like FindUser() and FindRole(), but one that does not exist is an error.
absl::StatusOr<User> GetUser(Reader& reader, const std::string& name);
absl::StatusOr<Role> GetRole(Reader& reader, const std::string& name);

// The rules for changing users and roles. Only etcd's clients can ask for these, so the refusals
// are in etcd's words.
class Accounts {
 public:
  // The longest key that etcd's storage takes, so that every account can move there.
  static constexpr size_t kMaxNameBytes = 32 << 10;

  Accounts(Batch& batch, AuthState state) : batch_(batch), reader_(batch.reader()), state_(state) {}

  const AuthState& state() const { return state_; }

  absl::Status Enable();
  absl::Status Disable();

  absl::Status AddUser(std::string name, std::optional<std::string> password_hash);
  absl::Status DeleteUser(const std::string& name);
  // The hash is absent if the client sent one that could not be read.
  absl::Status SetPassword(const std::string& name, std::optional<std::string> password_hash);
  absl::Status GrantRole(const std::string& user_name, const std::string& role_name);
  absl::Status RevokeRole(const std::string& user_name, const std::string& role_name);

  absl::Status AddRole(std::string name);
  absl::Status DeleteRole(const std::string& name);
  absl::Status Grant(const std::string& role_name, std::optional<Permission> permission);
  absl::Status Revoke(const std::string& role_name, const KeyRange& keys);

 private:
  absl::Status NextRevision();
  // Refuses to lock the operator out.
  absl::Status CheckNotRoot(const std::string& name) const;

  Batch& batch_;
  Reader reader_;
  AuthState state_;
};

absl::Status UserHasNoPassword();

}  // namespace skiff
