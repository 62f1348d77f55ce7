// The IEEE operations that distances are made of. Code written against `Lanes` serves one value, as here,
// or a SIMD vector of them.
#pragma once

#include "onefold/detail/needs_cxx20.hpp"
#include "onefold/exact/float.hpp"

namespace onefold::detail {

template <class R>
struct ScalarLanes {
  using Scalar = R;
  using Real = R;
  using Bits = BitsOf<R>;
  static constexpr bool kSingle = sizeof(R) == 4;

  ONEFOLD_INLINE static R all(R value) { return value; }
  ONEFOLD_INLINE static bool any(bool holds) { return holds; }
  ONEFOLD_INLINE static R abs(R x) {
    return kSingle ? __builtin_fabsf(static_cast<float>(x)) : __builtin_fabs(x);
  }
  ONEFOLD_INLINE static R sqrt(R x) { return kSingle ? __builtin_sqrtf(x) : __builtin_sqrt(x); }
  ONEFOLD_INLINE static R rint(R x) { return kSingle ? __builtin_rintf(x) : __builtin_rint(x); }
  ONEFOLD_INLINE static R fma(R a, R b, R c) {
    return kSingle ? __builtin_fmaf(a, b, c) : __builtin_fma(a, b, c);
  }
};

// The positive quiet one. Hardware differs in which NaN it makes, so results never carry the hardware's.
template <class R>
ONEFOLD_INLINE R quiet_nan() {
  return bit_cast<R>(static_cast<BitsOf<R>>(format_of(dtype_of<R>).nan()));
}

template <class R>
ONEFOLD_INLINE R infinity() {
  return bit_cast<R>(BitsOf<R>{FloatLayout<R>::kInfinity});
}

// For the exponents of normal numbers.
template <class R>
ONEFOLD_INLINE R power_of_two(int exponent) {
  return bit_cast<R>(static_cast<BitsOf<R>>(exponent + FloatLayout<R>::kBias)
                     << FloatLayout<R>::kFractionBits);
}

}  // namespace onefold::detail
