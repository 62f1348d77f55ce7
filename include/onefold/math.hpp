// exp, log and pow with the same bits on the host and in a kernel, for your own functors. The standard
// library's and CUDA's differ in the last place. Build with -ffp-contract=off and nvcc's -fmad=false.
#pragma once

#include "onefold/detail/powers.hpp"

namespace onefold::math {

/// Within 2 units in the last place.
template <detail::OneOf<float, double> R>
ONEFOLD_HD R exp(R x) {
  using L = detail::ScalarLanes<R>;
  using Powers = detail::Powers<L>;
  if (detail::is_nan(x)) return detail::quiet_nan<R>();
  if (L::abs(x) > 1000) return x > 0 ? detail::infinity<R>() : 0;
  const auto high = static_cast<R>(detail::kLog2E);
  const auto low = static_cast<R>((detail::kLog2E - high) + 2.0355273740931033e-17);
  const R whole = L::rint(x * high);
  return Powers::scale(Powers::exp2_near_zero(L::fma(x, low, L::fma(x, high, -whole))), whole);
}

/// Within 4 units in the last place.
template <detail::OneOf<float, double> R>
ONEFOLD_HD R log(R x) {
  using Powers = detail::Powers<detail::ScalarLanes<R>>;
  if (detail::is_nan(x) || x < 0) return detail::quiet_nan<R>();
  if (x == 0 || !detail::is_finite(x)) return x == 0 ? -detail::infinity<R>() : x;
  const auto [mantissa, exponent] = Powers::split(x);
  return (exponent + Powers::log2(mantissa)) * static_cast<R>(detail::kLn2);
}

/// For x >= 0; NaN otherwise. Within 3 + 2 |y| units in the last place.
template <detail::OneOf<float, double> R>
ONEFOLD_HD R pow(R x, R y) {
  using L = detail::ScalarLanes<R>;
  using Powers = detail::Powers<L>;
  if (y == 0 || x == 1) return 1;
  if (detail::is_nan(x) || detail::is_nan(y) || x < 0) return detail::quiet_nan<R>();
  const R extreme = (x > 1) == (y > 0) ? detail::infinity<R>() : 0;
  if (x == 0 || !detail::is_finite(x)) return extreme;
  const auto [mantissa, exponent] = Powers::split(x);
  const R fraction = Powers::log2(mantissa);
  const R whole = L::rint(y * (exponent + fraction));
  if (L::abs(whole) > 2000) return extreme;
  return Powers::scale(Powers::exp2_near_zero(L::fma(y, fraction, L::fma(y, exponent, -whole))), whole);
}

}  // namespace onefold::math
