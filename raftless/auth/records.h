// Users and roles as they are stored: named records outside the key space.
#pragma once

#include <absl/status/statusor.h>
#include <skiff/types.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "store/mvcc/batch.h"
#include "store/mvcc/reader.h"

namespace skiff {

// The name of a user, and of the role whose holders may do anything.
inline constexpr char kRoot[] = "root";

struct AuthState {
  bool enabled = false;
  int64_t revision = 1;  // Rises with each change to a user or a role.
};

struct User {
  std::string name{};
  bool has_password = true;  // Without one, only a certificate can name the user.
  std::string password_hash{};
  std::set<std::string> roles{};
};

struct Permission {
  enum class Type { kRead, kWrite, kReadWrite };  // With etcd's numbers.

  Type type = Type::kRead;
  KeyRange keys{};
};

struct Role {
  std::string name{};
  std::vector<Permission> permissions{};  // In order of their first keys.
};

absl::StatusOr<AuthState> LoadAuthState(Reader& reader);
absl::StatusOr<std::optional<User>> FindUser(Reader& reader, std::string_view name);
absl::StatusOr<std::optional<Role>> FindRole(Reader& reader, std::string_view name);
// In order.
absl::StatusOr<std::vector<std::string>> UserNames(Reader& reader);
absl::StatusOr<std::vector<std::string>> RoleNames(Reader& reader);

void Save(Batch& batch, const AuthState& state);
void Save(Batch& batch, const User& user);
void Save(Batch& batch, const Role& role);
void Erase(Batch& batch, const User& user);
void Erase(Batch& batch, const Role& role);

}  // namespace skiff
