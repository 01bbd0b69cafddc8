#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/http/http.h"
#include "api/http2/http2_stream.h"

namespace skiff {

// Answers a request that came over HTTP/2 and is not gRPC. `site` must outlive the handler.
std::shared_ptr<Http2Handler> StartHttp2Exchange(const HttpSite& site, Http2Stream& stream,
                                                 const Http2Request& request, bool is_secure,
                                                 const std::optional<std::string>& common_name);

}  // namespace skiff
