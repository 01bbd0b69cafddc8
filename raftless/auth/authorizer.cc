#include "raftless/auth/authorizer.h"

#include <skiff/error.h>

#include "store/base/status_macros.h"

namespace skiff {

absl::StatusOr<AuthState> Gate::LoadState(const Store& store) {
  const std::shared_ptr<const View> view = store.view();
  Reader reader = view->reader();
  return LoadAuthState(reader);
}

absl::StatusOr<Access> Gate::Recognise(const Credentials* credentials) {
  if (credentials != nullptr && credentials->token) {
    const std::optional<Login> login = tokens_.Read(*credentials->token);
    if (!login) return MakeError(Error::kInvalidToken);
    SKIFF_ASSIGN(std::shared_ptr<const Rights> rights, RightsOf(login->user));
    if (login->password_hash &&
        (!rights->user || rights->user->password_hash != *login->password_hash)) {
      return MakeError(Error::kInvalidToken);
    }
    if (login->password_hash || login->revision == revision_) return Access::Of(std::move(rights));
    return Access::Of(std::move(rights),
                      MakeError(login->revision == 0 ? Error::kNoIdentity : Error::kStaleToken));
  }
  if (credentials == nullptr || !credentials->common_name) return MakeError(Error::kNoIdentity);
  SKIFF_ASSIGN(std::shared_ptr<const Rights> rights, RightsOf(*credentials->common_name));
  return Access::Of(std::move(rights));
}

absl::StatusOr<std::shared_ptr<const Rights>> Gate::RightsOf(const std::string& name) {
  // The view is taken under the lock, so that Update() cannot be followed by older rights.
  const MutexLock lock(mutex_);
  if (const auto known = rights_.find(name); known != rights_.end()) return known->second;
  const std::shared_ptr<const View> view = store_.view();
  Reader reader = view->reader();
  SKIFF_ASSIGN(Rights loaded, Rights::Load(reader, name));
  auto rights = std::make_shared<const Rights>(std::move(loaded));
  if (rights->user) rights_.emplace(name, rights);
  return rights;
}

void Gate::Update(AuthState state) {
  const MutexLock lock(mutex_);
  rights_.clear();
  revision_ = state.revision;
  enabled_ = state.enabled;
  if (!state.enabled) tokens_.Forget();
}

}  // namespace skiff
