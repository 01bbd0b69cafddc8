// The headers and trailers that make an HTTP/2 stream a gRPC call.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <string>
#include <string_view>

#include "api/http2/http2_stream.h"

namespace skiff {

// Whether the request's content type is gRPC's.
bool IsGrpc(const Http2Request& request);

// Reads a grpc-timeout, such as "250m". One of more than a year counts as a year.
absl::StatusOr<std::chrono::nanoseconds> ParseTimeout(std::string_view text);

// Spells a status's message for grpc-message. A very long one is cut, since clients limit trailers.
std::string PercentEncode(std::string_view message);

void SendResponseHeaders(Http2Stream& stream);
// Ends a call that has sent its response's headers.
void SendTrailers(Http2Stream& stream, const absl::Status& status);
// Ends a call that has sent no headers yet, in a single frame.
void SendTrailersOnly(Http2Stream& stream, const absl::Status& status, int http_status = 200);

}  // namespace skiff
