#include "support/backends.hpp"

#include "cpu/targets.hpp"

namespace onefold::testing {

void BackendTest::SetUp() {
  if (on_gpu()) {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
    return;
  }
  for (const cpu::Target target : {cpu::Target::scalar, cpu::Target::avx2, cpu::Target::avx512}) {
    if (cpu::name_of(target) != GetParam()) continue;
    if (!cpu::is_supported(target)) GTEST_SKIP() << "this CPU has no " << GetParam();
    cpu::use_target(target);
  }
}

::testing::AssertionResult contains(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

}  // namespace onefold::testing
