// Where a quantile lies among the sorted elements. Each method takes NumPy's float64 steps in NumPy's order,
// since a rounding on the way can move a rank.
#pragma once

#include "onefold/exact/portable.hpp"
#include "onefold/quantile_method.hpp"

namespace onefold::detail {

// The quantile lies `fraction` of the way from the element of this rank to the next.
struct Position {
  int64_t rank = 0;
  double fraction = 0;
};

// `index` is not negative.
ONEFOLD_INLINE Position position_at(double index, int64_t count) {
  if (index >= static_cast<double>(count - 1)) return {count - 1, 0};
  const auto rank = static_cast<int64_t>(index);
  return {rank, index - static_cast<double>(rank)};
}

// A rank that need not be whole, nor within the elements.
ONEFOLD_INLINE double virtual_index(QuantileMethod method, double q, int64_t count) {
  const double scaled = static_cast<double>(count) * q;
  const auto plotted = [&](double alpha, double beta) {  // Hyndman and Fan's two parameters
    return scaled + (alpha + (q * (1 - alpha - beta))) - 1;
  };
  switch (method) {
    case QuantileMethod::inverted_cdf:
    case QuantileMethod::averaged_inverted_cdf: return scaled - 1;
    case QuantileMethod::closest_observation: return scaled - 1 - 0.5;
    case QuantileMethod::interpolated_inverted_cdf: return plotted(0, 1);
    case QuantileMethod::hazen: return plotted(0.5, 0.5);
    case QuantileMethod::weibull: return plotted(0, 0);
    case QuantileMethod::median_unbiased: return plotted(1 / 3.0, 1 / 3.0);
    case QuantileMethod::normal_unbiased: return plotted(0.375, 0.375);
    default: return q * static_cast<double>(count - 1);
  }
}

// `count` is positive.
ONEFOLD_INLINE Position position_of(QuantileMethod method, double q, int64_t count) {
  // The default is spared both switches, which a very short line would notice.
  if (method == QuantileMethod::linear) return position_at(virtual_index(method, q, count), count);
  const double index = virtual_index(method, q, count);
  if (index < 0) return {0, 0};
  const Position at = position_at(index, count);
  if (at.rank == count - 1) return at;
  const Position below{at.rank, 0};
  const Position midway{at.rank, 0.5};
  const Position above{at.rank + 1, 0};
  const bool is_whole = at.fraction == 0;
  const bool is_odd = at.rank % 2 != 0;
  switch (method) {
    case QuantileMethod::lower: return below;
    case QuantileMethod::higher:
    case QuantileMethod::inverted_cdf: return is_whole ? below : above;
    case QuantileMethod::nearest: return at.fraction > 0.5 || (at.fraction == 0.5 && is_odd) ? above : below;
    case QuantileMethod::midpoint: return is_whole ? below : midway;
    case QuantileMethod::averaged_inverted_cdf: return is_whole ? midway : above;
    case QuantileMethod::closest_observation: return is_whole && is_odd ? below : above;
    default: return at;
  }
}

}  // namespace onefold::detail
