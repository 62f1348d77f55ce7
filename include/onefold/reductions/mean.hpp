#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Mean : Reduction {
  static constexpr std::string_view kName = "mean";
  static constexpr Statistic kStatistic = kMean;
  using Terms = TermList<Power<1>>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto sum) { return ratio(sum, given.count); }
};

struct WeightedMean : Reduction {
  static constexpr std::string_view kName = "mean";
  using Terms = TermList<WeightedPower<0>, WeightedPower<1>>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& /*given*/, auto weight, auto sum) {
    return ratio(sum, weight);
  }
};

}  // namespace detail

/// NaN of nothing, or where the weights add up to 0.
ONEFOLD_REDUCTION(mean, detail::Mean)
ONEFOLD_REDUCTION(mean, detail::WeightedMean)

}  // namespace onefold
