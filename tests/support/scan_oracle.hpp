// The right prefix sums and rolling statistics: each is worked out from its own elements' exact sums.
#pragma once

#include "support/arrays.hpp"

namespace onefold::testing {

struct ScanAsk {
  std::string statistic = "cumsum";  // or that of a rolling window
  Over over = all_axes();            // a rolling window's mask too
  std::vector<std::int64_t> offsets = {};
  Rolling window = {};
  bool exclusive = false;
  bool as_float64 = false;
  Options options = {};
};

detail::ScanPlan plan_of(const ArrayView& input, const ScanAsk& ask);

// The bits of the results, in C order.
std::vector<std::uint64_t> scanned(const ArrayView& input, const ScanAsk& ask);

// `mask` has the elements of the one in `ask`, in C order. An overflow must be the first one.
::testing::AssertionResult scan_agrees(const Located& data, const ArrayView& input, const ScanAsk& ask,
                                       const std::vector<std::uint64_t>& mask = {});

}  // namespace onefold::testing
