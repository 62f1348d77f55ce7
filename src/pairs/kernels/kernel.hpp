// What a kernel of pair sums is. It is written once, for scalars and vectors on host and device:
//
//   kName        for callers
//   kReach       in widths; past it the value and the slope are exactly 0, so no pair is looked for there
//   at(square)   its KernelValue at u^2, where u is a distance in widths. Not finite where it has none
//   kHasCorner   optional: it needs a square that is 0 only for points at the same place
//   kInStep      optional: it makes no choices and is never negative, so it has a shorter way in open space
#pragma once

#include "onefold/detail/powers.hpp"

namespace onefold::detail {

template <class L>
struct KernelValue {
  typename L::Real value;  // K(u)
  typename L::Real slope;  // K'(u) / u
};

inline constexpr double kEndlessReach = __builtin_inf();

// The bits of math::exp(-rate * x), for x >= 0 and a rate that is a power of two. Lanes may bring a `least`
// and a `scale` of their own.
template <class L>
ONEFOLD_INLINE typename L::Real decay(typename L::Real x, typename L::Scalar rate) {
  using R = typename L::Scalar;
  constexpr bool kOwnSteps = requires { L::scale(x, L::least(x, x)); };
  const auto high = static_cast<R>(kLog2E);
  const auto low = static_cast<R>((kLog2E - high) + 2.0355273740931033e-17);
  const auto most = L::all((sizeof(R) == 4 ? 120 : 1000) / rate);  // where it is 0 already
  if constexpr (kOwnSteps) {
    x = L::least(x, most);
  } else {
    x = lesser(x, most);
  }
  const auto whole = L::rint(x * (-high * rate));
  const auto near_one =
      Powers<L>::exp2_near_zero(L::fma(x, L::all(-low * rate), L::fma(x, L::all(-high * rate), -whole)));
  if constexpr (kOwnSteps) {
    return L::scale(near_one, whole);
  } else {
    return Powers<L>::scale(near_one, whole);
  }
}

// For what a kernel with a corner takes from u near 0: it is 0 there, and NaN where the square underflowed.
template <class L>
ONEFOLD_INLINE typename L::Real beside_corner(typename L::Real square, typename L::Real value) {
  using R = typename L::Scalar;
  return square >= power_of_two<R>(1 - FloatLayout<R>::kBias)
             ? value
             : (square == 0 ? square : L::all(quiet_nan<R>()));
}

// What a pair adds to the sums. Swapping its points changes only the signs of the gradient's terms.
template <class L>
struct KernelTerms {
  using Real = typename L::Real;

  Real value;
  Real factor;

  // A coordinate of the displacement, in widths. The kernel's argument is the sum of their squares.
  ONEFOLD_INLINE static Real in_widths(Real displacement, Real inverse_width) {
    return displacement * inverse_width;
  }

  ONEFOLD_INLINE static KernelTerms of(const KernelValue<L>& kernel, Real weight, Real inverse_width) {
    return {weight * kernel.value, weight * kernel.slope * inverse_width};
  }

  ONEFOLD_INLINE static Real gradient(Real factor, Real displacement, Real inverse_width) {
    return factor * in_widths(displacement, inverse_width);
  }
};

}  // namespace onefold::detail
