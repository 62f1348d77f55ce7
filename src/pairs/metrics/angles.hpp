// Sines, cosines and arc tangents from basic IEEE operations, so that every device gives the same bits.
#pragma once

#include "onefold/exact/lanes.hpp"

namespace onefold::detail {

inline constexpr double kHalfPi = 1.570796326794896619231;
inline constexpr double kHalfPiRest = 6.123233995736765886e-17;  // what kHalfPi's rounding took off

template <class L>
struct Angles {
  using R = typename L::Scalar;
  using Real = typename L::Real;

  struct Turn {
    Real sin;
    Real cos;
  };

  // For |x| up to 2^20. Each is off by at most 2^-52, or in float32 by 2^-23.
  ONEFOLD_INLINE static Turn turn(Real x) {
    const auto high = static_cast<R>(kHalfPi);
    const auto low = static_cast<R>((kHalfPi - high) + kHalfPiRest);
    const Real quarters = L::rint(x * static_cast<R>(1 / kHalfPi));
    const Real rest = L::fma(quarters, L::all(-low), L::fma(quarters, L::all(-high), x));
    const Real sin = rest * taylor_terms<1>(rest * rest, 1);
    const Real cos = taylor_terms<0>(rest * rest, 1);
    const Real quadrant = quarters - (4 * L::rint(quarters * R{0.25}));  // from -2 to 2
    const auto odd = L::abs(quadrant) == 1;
    const Real along = odd ? quadrant : 1 - L::abs(quadrant);
    return {along * (odd ? cos : sin), along * (odd ? -sin : cos)};
  }

  // For |x| up to tan(pi / 8), where the series gains 2.5 bits a term.
  ONEFOLD_INLINE static Real atan_near_zero(Real x) {
    Real series = L::all(0);
    ONEFOLD_UNROLL
    for (int k = sizeof(R) == 4 ? 17 : 39; k > 0; k -= 2)
      series = L::fma(series, -(x * x), L::all(static_cast<R>(1.0 / k)));
    return x * series;
  }

 private:
  // The cosine's series from an even degree, or from an odd one that of the sine over x.
  template <int kDegree>
  ONEFOLD_INLINE static Real taylor_terms(Real square, double coefficient) {
    if constexpr (kDegree >= (sizeof(R) == 4 ? 10 : 16)) {
      return L::all(static_cast<R>(coefficient));
    } else {
      return L::fma(taylor_terms<kDegree + 2>(square, -coefficient / ((kDegree + 1) * (kDegree + 2))), square,
                    L::all(static_cast<R>(coefficient)));
    }
  }
};

}  // namespace onefold::detail
