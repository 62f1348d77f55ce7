#pragma once

#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Variance : Reduction {
  static constexpr std::string_view kName = "var";
  static constexpr Statistic kStatistic = kVar;
  using Terms = TermList<Power<1>, Power<2>>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto sum, auto squares) {
    return ratio((given.count * squares) - (sum * sum), given.count * given.freedom);
  }
};

struct WeightedVariance : Reduction {
  static constexpr std::string_view kName = "var";
  static constexpr bool kTakesNegativeWeights = false;
  using Terms = TermList<WeightedPower<0>, WeightedPower<1>, WeightedPower<2>>;

  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto weight, auto sum, auto squares) {
    return ratio((weight * squares) - (sum * sum), weight * positive(weight - given.ddof));
  }
};

template <class Of>
struct Deviation : Of {
  static constexpr std::string_view kName = "std";
  static constexpr Statistic kStatistic = Of::kStatistic == kVar ? kStd : kFormula;

  // Apart, so that `describe` works the variance out once for both.
  ONEFOLD_INLINE static constexpr auto of_variance(auto variance) { return root(variance); }

  ONEFOLD_INLINE static constexpr auto finish(const auto& given, auto... sums) {
    return of_variance(Of::finish(given, sums...));
  }
};

}  // namespace detail

/// Divides by the count, or the sum of the weights, less `ddof`; NaN unless that is positive. A negative
/// weight is an error.
ONEFOLD_REDUCTION(var, detail::Variance)
ONEFOLD_REDUCTION(var, detail::WeightedVariance)

/// The root of the exact variance.
ONEFOLD_REDUCTION(std, detail::Deviation<detail::Variance>)
ONEFOLD_REDUCTION(std, detail::Deviation<detail::WeightedVariance>)

}  // namespace onefold
