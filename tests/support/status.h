// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <skiff/error.h>

#include <stdexcept>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff {

#define EXPECT_OK(expr) EXPECT_EQ(::skiff::StatusOf(expr), absl::OkStatus())
#define ASSERT_OK(expr) ASSERT_EQ(::skiff::StatusOf(expr), absl::OkStatus())
#define EXPECT_ERROR(expr, error) \
  EXPECT_PRED2(::skiff::IsError, ::skiff::StatusOf(expr), ::skiff::Error::error)
#define EXPECT_CODE(expr, status_code) \
  EXPECT_EQ(::skiff::StatusOf(expr).code(), absl::StatusCode::status_code)

// Ends the test with an exception unless the status is OK.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// The value, or an exception that ends the test with the status as its message.
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace skiff
