#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

namespace skiff {

// Who makes a request, and how it may be treated.
struct Caller {
  int priority = 0;  // Among those waiting for the same kind of work.
  // The request is a step of something long-lived, so overload pauses it rather than refuse it.
  bool patient = false;
  // The calling thread has nothing else to do, so it may be given long work.
  bool blocking = false;
};

inline Caller Patient(Caller caller) {
  caller.patient = true;
  return caller;
}

// Receives the outcome of a request, exactly once: before the call returns, or later on one of the
// node's threads. It must not wait for anything.
template <typename T>
using Done = absl::AnyInvocable<void(absl::StatusOr<T>)>;

// The outcome of a request that has nothing to report.
struct Nothing {};

}  // namespace skiff
