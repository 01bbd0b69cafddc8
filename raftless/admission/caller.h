#pragma once

#include <memory>
#include <optional>
#include <string>

namespace skiff {

// What a client has shown of who it is. They matter only while auth is on.
struct Credentials {
  std::optional<std::string> token{};
  std::optional<std::string> common_name{};  // Of a verified certificate that may name a user.
};

// Who makes a request, and how it may be treated.
struct Caller {
  std::shared_ptr<const Credentials> credentials{};  // Null for none.
  bool trusted = false;  // The node itself, or the program that opened it, which may do anything.
  int priority = 0;      // Among those waiting for the same kind of work.
  // The request is a step of something long-lived, so overload pauses it rather than refuse it.
  bool retry_on_overload = false;
  // The calling thread has nothing else to do, so it may be given long work.
  bool blocking = false;
};

inline Caller WithRetryOnOverload(Caller caller) {
  caller.retry_on_overload = true;
  return caller;
}

// For the node's own work.
inline Caller InternalCaller() { return {.trusted = true, .retry_on_overload = true}; }

}  // namespace skiff
