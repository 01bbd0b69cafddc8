#pragma once

#include <map>
#include <memory>
#include <string>

#include "raftless/auth/tokens.h"

namespace skiff {

// Signed tokens, which outlive a restart. The settings are sign-method, priv-key, pub-key and ttl.
absl::StatusOr<std::unique_ptr<Tokens>> CreateJwtTokens(std::map<std::string, std::string> settings,
                                                        const Clock& clock);

}  // namespace skiff
