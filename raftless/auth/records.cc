#include "raftless/auth/records.h"

#include "store/base/coding.h"
#include "store/base/status_macros.h"

namespace skiff {
namespace {

constexpr char kStateRecord[] = "auth/state";
constexpr char kUserPrefix[] = "auth/user/";
constexpr char kRolePrefix[] = "auth/role/";

std::string RecordName(std::string prefix, std::string_view name) { return prefix.append(name); }

absl::StatusOr<std::vector<std::string>> NamesUnder(Reader& reader, std::string_view prefix) {
  std::vector<std::string> names;
  SKIFF_TRY(reader.ForEachRecord(prefix, [&](std::string_view name, std::string_view) {
    names.emplace_back(name.substr(prefix.size()));
    return ScanControl::kContinue;
  }));
  return names;
}

}  // namespace

absl::StatusOr<AuthState> LoadAuthState(Reader& reader) {
  SKIFF_ASSIGN(const auto bytes, reader.FindRecord(kStateRecord));
  if (!bytes) return AuthState();
  Decoder in(*bytes);
  const AuthState state{.enabled = in.Varint() != 0, .revision = in.Varint()};
  SKIFF_TRY(in.Finish("auth state"));
  return state;
}

absl::StatusOr<std::optional<User>> FindUser(Reader& reader, std::string_view name) {
  SKIFF_ASSIGN(const auto bytes, reader.FindRecord(RecordName(kUserPrefix, name)));
  if (!bytes) return std::nullopt;
  Decoder in(*bytes);
  User user{std::string(name), in.Varint() != 0, std::string(in.Sized())};
  while (!in.empty()) user.roles.emplace(in.Sized());
  SKIFF_TRY(in.Finish("user"));
  return user;
}

absl::StatusOr<std::optional<Role>> FindRole(Reader& reader, std::string_view name) {
  SKIFF_ASSIGN(const auto bytes, reader.FindRecord(RecordName(kRolePrefix, name)));
  if (!bytes) return std::nullopt;
  Decoder in(*bytes);
  Role role{std::string(name)};
  while (!in.empty()) {
    Permission& permission = role.permissions.emplace_back();
    permission.type = static_cast<Permission::Type>(in.Varint());
    permission.keys.key = in.Sized();
    permission.keys.end = in.Sized();
  }
  SKIFF_TRY(in.Finish("role"));
  return role;
}

absl::StatusOr<std::vector<std::string>> UserNames(Reader& reader) {
  return NamesUnder(reader, kUserPrefix);
}

absl::StatusOr<std::vector<std::string>> RoleNames(Reader& reader) {
  return NamesUnder(reader, kRolePrefix);
}

void Save(Batch& batch, const AuthState& state) {
  std::string bytes;
  PutVarint(bytes, state.enabled ? 1 : 0);
  PutVarint(bytes, state.revision);
  batch.PutRecord(kStateRecord, bytes);
}

void Save(Batch& batch, const User& user) {
  std::string bytes;
  PutVarint(bytes, user.has_password ? 1 : 0);
  PutSized(bytes, user.password_hash);
  for (const std::string& role : user.roles) PutSized(bytes, role);
  batch.PutRecord(RecordName(kUserPrefix, user.name), bytes);
}

void Save(Batch& batch, const Role& role) {
  std::string bytes;
  for (const Permission& permission : role.permissions) {
    PutVarint(bytes, static_cast<int>(permission.type));
    PutSized(bytes, permission.keys.key);
    PutSized(bytes, permission.keys.end);
  }
  batch.PutRecord(RecordName(kRolePrefix, role.name), bytes);
}

void Erase(Batch& batch, const User& user) {
  batch.DeleteRecord(RecordName(kUserPrefix, user.name));
}

void Erase(Batch& batch, const Role& role) {
  batch.DeleteRecord(RecordName(kRolePrefix, role.name));
}

}  // namespace skiff
