#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Sum : Reduction {
  static constexpr std::string_view kName = "sum";
  static constexpr Yields kYields = Yields::total;
  static constexpr Statistic kStatistic = kSum;
  using Terms = TermList<Power<1>>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& /*given*/, auto sum) { return sum; }
};

struct WeightedSum : Sum {
  static constexpr Statistic kStatistic = kFormula;
  using Terms = TermList<WeightedPower<1>>;
};

}  // namespace detail

/// The exact value, rounded once. The sum of integers is an Int128; in an array, int64 or uint64, and an
/// overflow is an error.
ONEFOLD_REDUCTION(sum, detail::Sum)
ONEFOLD_REDUCTION(sum, detail::WeightedSum)

}  // namespace onefold
