#pragma once

#include <memory>

#include "api/http/http.h"
#include "api/net/connection.h"
#include "raftless/admission/memory_budget.h"

namespace skiff {

// Answers the client's requests, one after another. `site` and `memory` must outlive it.
std::shared_ptr<Connection> MakeHttp1Connection(EventLoop& loop, NewClient client,
                                                const HttpSite& site, MemoryBudget& memory);

}  // namespace skiff
