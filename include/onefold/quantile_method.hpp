#pragma once

#include <cstdint>

namespace onefold {

/// Where a quantile lies among the sorted elements. The names and the ranks are NumPy's.
enum class QuantileMethod : std::uint8_t {
  linear,
  lower,
  higher,
  nearest,
  midpoint,
  inverted_cdf,  ///< the only one that takes weights
  averaged_inverted_cdf,
  closest_observation,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
};

}  // namespace onefold
