// raftless/auth/ holds users, roles and tokens. The Authorizer is the one place that decides who a
// caller is and whether a request may go on. The Dispatcher runs no client's request without an
// AuthDecision, and only the Authorizer makes one, so a new kind of request does not compile until
// it has said which permission it needs.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <skiff/error.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "raftless/admission/caller.h"
#include "raftless/auth/access.h"
#include "raftless/auth/tokens.h"
#include "store/base/mutex.h"
#include "store/store.h"

namespace skiff {

// The Authorizer's answer to one request. It must not outlive the Caller.
class AuthDecision {
 public:
  const Caller& caller() const { return caller_; }
  const absl::Status& status() const { return status_; }
  // For the checks that need the store.
  const Access& access() const { return access_; }

 private:
  friend class Authorizer;

  AuthDecision(const Caller& caller, absl::Status status, Access access)
      : caller_(caller), status_(std::move(status)), access_(std::move(access)) {}

  const Caller& caller_;
  absl::Status status_;
  Access access_;
};

// Any thread may call.
class Authorizer {
 public:
  static absl::StatusOr<AuthState> LoadState(const Store& store);

  Authorizer(const Store& store, Tokens& tokens, AuthState state)
      : store_(store), tokens_(tokens), enabled_(state.enabled), revision_(state.revision) {}

  bool is_auth_enabled() const { return enabled_; }

  // `check` takes the caller's Access, and returns a Status.
  template <typename Check>
  AuthDecision If(const Caller& caller, Check check) {
    Access access = Identify(caller);
    absl::Status status = std::invoke(check, access);
    return {caller, std::move(status), std::move(access)};
  }

  AuthDecision ForAnyone(const Caller& caller) const {
    return {caller, absl::OkStatus(), Access::Anonymous(MakeError(Error::kNoIdentity))};
  }
  AuthDecision ForAnyUser(const Caller& caller) { return If(caller, &Access::CheckIdentity); }
  AuthDecision ForAdmin(const Caller& caller) { return If(caller, &Access::CheckAdmin); }
  template <typename Request>
  AuthDecision For(const Caller& caller, const Request& request) {
    return If(caller, [&](const Access& access) { return access.Check(request); });
  }

  // Call after each change to users or roles is durable, and before it is acknowledged.
  void Update(AuthState state);

 private:
  Access Identify(const Caller& caller) {
    if (caller.trusted || !enabled_) return Access::Unlimited();
    absl::StatusOr<Access> access = Authenticate(caller.credentials.get());
    return access.ok() ? *std::move(access) : Access::Anonymous(access.status());
  }
  absl::StatusOr<Access> Authenticate(const Credentials* credentials);
  absl::StatusOr<std::shared_ptr<const Permissions>> PermissionsFor(const std::string& name);

  const Store& store_;
  Tokens& tokens_;
  std::atomic<bool> enabled_;
  std::atomic<int64_t> revision_;

  Mutex mutex_;
  // A cache, for the users that exist and have called since the last change.
  absl::flat_hash_map<std::string, std::shared_ptr<const Permissions>> permissions_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace skiff
