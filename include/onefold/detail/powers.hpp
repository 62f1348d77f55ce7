// Logarithms and powers of two from basic IEEE operations, so that every device gives the same bits.
#pragma once

#include "onefold/exact/lanes.hpp"

namespace onefold::detail {

inline constexpr double kLn2 = 0.693147180559945309417;
inline constexpr double kLog2E = 1.442695040888963407360;

template <class L>
struct Powers {
  using R = typename L::Scalar;
  using Real = typename L::Real;
  using Bits = typename L::Bits;
  static constexpr int kFractionBits = FloatLayout<R>::kFractionBits;
  static constexpr int kBias = FloatLayout<R>::kBias;

  // mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2)) and a whole exponent.
  struct Split {
    Real mantissa;
    Real exponent;
  };

  // For a positive finite x.
  ONEFOLD_INLINE static Split split(Real x) {
    const auto subnormal = x < power_of_two<R>(1 - kBias);
    const Bits bits = bit_cast<Bits>(subnormal ? x * power_of_two<R>(64) : x);
    const auto one = bit_cast<BitsOf<R>>(R{1});
    const Bits field =
        (bits + (one - bit_cast<BitsOf<R>>(static_cast<R>(0.70710678118654752)))) >> kFractionBits;
    const Real biased = bit_cast<Real>(field | bit_cast<BitsOf<R>>(whole_numbers())) - whole_numbers();
    return {bit_cast<Real>(bits - (field << kFractionBits) + one),
            biased - (subnormal ? L::all(kBias + 64) : L::all(kBias))};
  }

  // Of a Split's mantissa: 2 / ln 2 * atanh(s), whose series gains 5 bits a term.
  ONEFOLD_INLINE static Real log2(Real mantissa) {
    const Real s = (mantissa - 1) / (mantissa + 1);
    const Real square = s * s;
    Real series = L::all(0);
    ONEFOLD_UNROLL
    for (int k = sizeof(R) == 4 ? 9 : 21; k > 0; k -= 2) {
      series = L::fma(series, square, L::all(static_cast<R>(2 * kLog2E / k)));
    }
    return s * series;
  }

  // 2^x for x in about [-1/2, 1/2], by Taylor's series.
  ONEFOLD_INLINE static Real exp2_near_zero(Real x) { return exp2_terms<0>(x, 1); }

  // x * 2^whole, for x near 1. In two steps, so that it reaches both the subnormals and infinity.
  ONEFOLD_INLINE static Real scale(Real x, Real whole) {
    const Real limited = clamp(whole);
    const Real half = L::rint(limited * R{0.5});
    return x * exp2_of_whole(half) * exp2_of_whole(limited - half);
  }

  // factor * 2^(whole + x), for a factor near 1.
  ONEFOLD_INLINE static Real exp2(Real x, Real factor = L::all(1), Real whole = L::all(0)) {
    x = clamp(x, 4);
    const Real nearest = L::rint(x);
    return scale(factor * exp2_near_zero(x - nearest), whole + nearest);
  }

 private:
  // Adding this to a small whole number leaves it in the last bits.
  ONEFOLD_INLINE static R whole_numbers() { return power_of_two<R>(kFractionBits); }

  ONEFOLD_INLINE static Real clamp(Real x, int times = 2) {
    const Real limit = L::all(static_cast<R>(times * (kBias - 1)));
    return x > limit ? limit : (x < -limit ? -limit : x);
  }

  ONEFOLD_INLINE static Real exp2_of_whole(Real whole) {
    return bit_cast<Real>(bit_cast<Bits>(whole + (whole_numbers() + kBias)) << kFractionBits);
  }

  template <int kDegree>
  ONEFOLD_INLINE static Real exp2_terms(Real x, double coefficient) {
    if constexpr (kDegree == (sizeof(R) == 4 ? 7 : 13)) {
      return L::all(static_cast<R>(coefficient));
    } else {
      return L::fma(exp2_terms<kDegree + 1>(x, coefficient * kLn2 / (kDegree + 1)), x,
                    L::all(static_cast<R>(coefficient)));
    }
  }
};

}  // namespace onefold::detail
