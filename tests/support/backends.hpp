// Runs a suite on each SIMD width and on the GPU; what the machine lacks is skipped.
#pragma once

#include <gtest/gtest.h>

#include <onefold/onefold.hpp>
#include <string>

namespace onefold::testing {

class BackendTest : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;
  static bool on_gpu() { return std::string_view(GetParam()) == "cuda"; }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class
#define ON_EVERY_BACKEND(Suite)                                                            \
  class Suite : public BackendTest {};                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("scalar", "avx2", "avx512", "cuda"), \
                           [](const auto& backend) { return std::string(backend.param); })
// NOLINTEND(bugprone-macro-parentheses)

// The message of the `Exception` that `call` throws.
template <class Exception, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

::testing::AssertionResult contains(const std::string& text, std::string_view part);

}  // namespace onefold::testing
