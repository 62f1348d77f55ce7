#include "support/backends.hpp"

#include "cpu/isa.hpp"

namespace onefold::testing {

void BackendTest::SetUp() {
  if (on_gpu()) {
    if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
    return;
  }
  for (const cpu::Isa target : {cpu::Isa::scalar, cpu::Isa::avx2, cpu::Isa::avx512}) {
    if (cpu::name_of(target) != GetParam()) continue;
    if (!cpu::is_supported(target)) GTEST_SKIP() << "this CPU has no " << GetParam();
    cpu::use_isa(target);
  }
}

::testing::AssertionResult contains(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

}  // namespace onefold::testing
