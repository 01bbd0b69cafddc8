#include "raftless/auth/accounts.h"

#include <skiff/error.h>

#include <algorithm>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff {
namespace {

using absl::FailedPreconditionError;
using absl::InvalidArgumentError;

absl::Status InvalidChange() { return InvalidArgumentError("etcdserver: invalid auth management"); }

absl::Status CheckName(const std::string& kind, const std::string& name) {
  if (name.empty()) return InvalidArgumentError("etcdserver: " + kind + " name is empty");
  if (name.size() <= Accounts::kMaxNameBytes) return absl::OkStatus();
  return InvalidArgumentError("skiff: the " + kind + " name is longer than 32 KiB");
}

const std::string& FirstKey(const Permission& permission) { return permission.keys.key; }

}  // namespace

absl::Status UserHasNoPassword() {
  return absl::UnknownError("auth: authentication failed, password was given for no password user");
}

absl::StatusOr<User> GetUser(Reader& reader, const std::string& name) {
  SKIFF_ASSIGN(std::optional<User> user, FindUser(reader, name));
  if (!user) return MakeError(Error::kUserNotFound);
  return *std::move(user);
}

absl::StatusOr<Role> GetRole(Reader& reader, const std::string& name) {
  SKIFF_ASSIGN(std::optional<Role> role, FindRole(reader, name));
  if (!role) return FailedPreconditionError("etcdserver: role name not found");
  return *std::move(role);
}

absl::Status Accounts::NextRevision() {
  ++state_.revision;
  Save(batch_, state_);
  return absl::OkStatus();
}

absl::Status Accounts::CheckNotRoot(const std::string& name) const {
  return state_.enabled && name == kRoot ? InvalidChange() : absl::OkStatus();
}

absl::Status Accounts::Enable() {
  SKIFF_ASSIGN(const std::optional<User> root, FindUser(reader_, kRoot));
  if (!root) return FailedPreconditionError("etcdserver: root user does not exist");
  if (!root->roles.contains(kRoot)) {
    return FailedPreconditionError("etcdserver: root user does not have root role");
  }
  state_.enabled = true;
  Save(batch_, state_);
  return absl::OkStatus();
}

absl::Status Accounts::Disable() {
  return std::exchange(state_.enabled, false) ? NextRevision() : absl::OkStatus();
}

absl::Status Accounts::AddUser(std::string name, std::optional<std::string> password_hash) {
  SKIFF_TRY(CheckName("user", name));
  SKIFF_ASSIGN(const std::optional<User> existing, FindUser(reader_, name));
  if (existing) return FailedPreconditionError("etcdserver: user name already exists");
  const bool has_password = password_hash.has_value();
  Save(batch_, User{std::move(name), has_password, std::move(password_hash).value_or("")});
  return NextRevision();
}

absl::Status Accounts::DeleteUser(const std::string& name) {
  SKIFF_TRY(CheckNotRoot(name));
  SKIFF_ASSIGN(const User user, GetUser(reader_, name));
  Erase(batch_, user);
  return NextRevision();
}

absl::Status Accounts::SetPassword(const std::string& name,
                                   std::optional<std::string> password_hash) {
  SKIFF_ASSIGN(User user, GetUser(reader_, name));
  if (user.has_password) {
    if (!password_hash) return UserHasNoPassword();
    user.password_hash = *std::move(password_hash);
  }
  Save(batch_, user);
  return NextRevision();
}

absl::Status Accounts::GrantRole(const std::string& user_name, const std::string& role_name) {
  SKIFF_ASSIGN(User user, GetUser(reader_, user_name));
  if (role_name != kRoot) SKIFF_TRY(GetRole(reader_, role_name));
  if (!user.roles.insert(role_name).second) return absl::OkStatus();
  Save(batch_, user);
  return NextRevision();
}

absl::Status Accounts::RevokeRole(const std::string& user_name, const std::string& role_name) {
  if (user_name == kRoot) SKIFF_TRY(CheckNotRoot(role_name));
  SKIFF_ASSIGN(User user, GetUser(reader_, user_name));
  if (user.roles.erase(role_name) == 0) {
    return FailedPreconditionError("etcdserver: role is not granted to the user");
  }
  Save(batch_, user);
  return NextRevision();
}

absl::Status Accounts::AddRole(std::string name) {
  SKIFF_TRY(CheckName("role", name));
  SKIFF_ASSIGN(const std::optional<Role> existing, FindRole(reader_, name));
  if (existing) return FailedPreconditionError("etcdserver: role name already exists");
  Save(batch_, Role{std::move(name)});
  return NextRevision();
}

absl::Status Accounts::DeleteRole(const std::string& name) {
  SKIFF_TRY(CheckNotRoot(name));
  SKIFF_ASSIGN(const Role role, GetRole(reader_, name));
  Erase(batch_, role);
  SKIFF_ASSIGN(const std::vector<std::string> users, UserNames(reader_));
  for (const std::string& user_name : users) {
    SKIFF_ASSIGN(User user, GetUser(reader_, user_name));
    if (user.roles.erase(name) > 0) Save(batch_, user);
  }
  return NextRevision();
}

absl::Status Accounts::Grant(const std::string& role_name, std::optional<Permission> permission) {
  if (!permission) return InvalidArgumentError("etcdserver: permission not given");
  if (permission->keys.key.empty() || permission->keys.is_empty()) return InvalidChange();
  SKIFF_ASSIGN(Role role, GetRole(reader_, role_name));
  std::vector<Permission>& all = role.permissions;
  if (const auto old = std::ranges::find(all, permission->keys, &Permission::keys);
      old != all.end()) {
    old->type = permission->type;
  } else {
    all.insert(std::ranges::upper_bound(all, permission->keys.key, {}, FirstKey), *permission);
  }
  Save(batch_, role);
  return NextRevision();
}

absl::Status Accounts::Revoke(const std::string& role_name, const KeyRange& keys) {
  SKIFF_ASSIGN(Role role, GetRole(reader_, role_name));
  if (std::erase_if(role.permissions, [&](const Permission& p) { return p.keys == keys; }) == 0) {
    return FailedPreconditionError("etcdserver: permission is not granted to the role");
  }
  Save(batch_, role);
  return NextRevision();
}

}  // namespace skiff
