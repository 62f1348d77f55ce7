// ScalarLanes' operations on this target's vectors.
#pragma once

#include "cpu/simd/vector.hpp"
#include "onefold/exact/estimate.hpp"

namespace onefold::cpu {
namespace {

// The counts of set bits in 0 to 15, a byte each, which a shuffle looks up.
[[maybe_unused]] constexpr int64_t kCountsFrom0 = 0x0302020102010100;
[[maybe_unused]] constexpr int64_t kCountsFrom8 = 0x0403030203020201;
[[maybe_unused]] constexpr uint64_t kLowNibbles = 0x0f0f0f0f0f0f0f0f;

template <class R>
struct SimdLanes {
  using Scalar = R;
  using Real = Vector<R>;
  using Bits = Vector<BitsOf<R>>;

  // Subtracting zero keeps the sign of a zero, so the compiler makes this a plain broadcast.
  ONEFOLD_INLINE static Real all(R value) { return value - Real{}; }
  template <class Mask>
  ONEFOLD_INLINE static bool any(Mask holds) {
    return any_lane(holds);
  }
  ONEFOLD_INLINE static Real abs(Real x) {
    return bit_cast<Real>(bit_cast<Bits>(x) & (FloatLayout<R>::kSign - 1));
  }
  ONEFOLD_INLINE static Real fma(Real a, Real b, Real c) { return lane_fma(a, b, c); }

#if defined(ONEFOLD_TARGET_AVX512)
  ONEFOLD_INLINE static Vector<float> sqrt(Vector<float> x) { return _mm512_maskz_sqrt_ps(0xffff, x); }
  ONEFOLD_INLINE static Vector<double> sqrt(Vector<double> x) { return _mm512_maskz_sqrt_pd(0xff, x); }
  ONEFOLD_INLINE static Vector<float> rint(Vector<float> x) {
    return _mm512_maskz_roundscale_ps(0xffff, x, 0);
  }
  ONEFOLD_INLINE static Vector<double> rint(Vector<double> x) {
    return _mm512_maskz_roundscale_pd(0xff, x, 0);
  }

  ONEFOLD_INLINE static Vector<uint64_t> popcount(Vector<uint64_t> words) {
    const __m512i table = _mm512_set4_epi64(kCountsFrom8, kCountsFrom0, kCountsFrom8, kCountsFrom0);
    const __m512i low = _mm512_shuffle_epi8(table, bit_cast<__m512i>(words & kLowNibbles));
    const __m512i high = _mm512_shuffle_epi8(table, bit_cast<__m512i>((words >> 4) & kLowNibbles));
    return bit_cast<Vector<uint64_t>>(_mm512_sad_epu8(low + high, __m512i{}));
  }
#elif defined(ONEFOLD_TARGET_AVX2)
  ONEFOLD_INLINE static Vector<float> sqrt(Vector<float> x) { return _mm256_sqrt_ps(x); }
  ONEFOLD_INLINE static Vector<double> sqrt(Vector<double> x) { return _mm256_sqrt_pd(x); }
  ONEFOLD_INLINE static Vector<float> rint(Vector<float> x) { return _mm256_round_ps(x, 0); }
  ONEFOLD_INLINE static Vector<double> rint(Vector<double> x) { return _mm256_round_pd(x, 0); }

  ONEFOLD_INLINE static Vector<uint64_t> popcount(Vector<uint64_t> words) {
    const __m256i table = {kCountsFrom0, kCountsFrom8, kCountsFrom0, kCountsFrom8};
    const __m256i low = _mm256_shuffle_epi8(table, bit_cast<__m256i>(words & kLowNibbles));
    const __m256i high = _mm256_shuffle_epi8(table, bit_cast<__m256i>((words >> 4) & kLowNibbles));
    return bit_cast<Vector<uint64_t>>(_mm256_sad_epu8(low + high, __m256i{}));
  }
#else
  ONEFOLD_INLINE static Real sqrt(Real x) {
    for (int k = 0; k < kLanes<R>; ++k) x[k] = ScalarLanes<R>::sqrt(x[k]);
    return x;
  }
  ONEFOLD_INLINE static Real rint(Real x) {
    for (int k = 0; k < kLanes<R>; ++k) x[k] = ScalarLanes<R>::rint(x[k]);
    return x;
  }
  ONEFOLD_INLINE static Vector<uint64_t> popcount(Vector<uint64_t> words) {
    for (int k = 0; k < kLanes<uint64_t>; ++k) words[k] = __builtin_popcountll(words[k]);
    return words;
  }
#endif
};

// The same results, but where it can it leaves the square-root unit free for other vectors.
template <class R>
struct NewtonLanes : SimdLanes<R> {};

#if defined(ONEFOLD_TARGET_AVX512)
template <>
struct NewtonLanes<double> : SimdLanes<double> {
  // The last step's factor is off by under 2^-26. Where a larger error either way rounds alike, that is the
  // IEEE root.
  ONEFOLD_INLINE static Real sqrt(Real x) {
    const Real inverse = _mm512_maskz_rsqrt14_pd(0xff, x);
    Real root = x * inverse;
    Real factor = inverse * 0.5;
    const Real error = fma(-root, factor, all(0.5));
    root = fma(root, error, root);
    factor = fma(factor, error, factor);
    root = fma(fma(-root, root, x), factor, root);
    const Real rest = fma(-root, root, x);
    const Real low = fma(rest, factor * (1 - 0x1p-24), root);
    const Real high = fma(rest, factor * (1 + 0x1p-24), root);
    const __mmask8 no_underflow = _mm512_cmp_pd_mask(x, all(0x1p-960), _CMP_GE_OQ);
    if (_mm512_mask_cmp_pd_mask(no_underflow, low, high, _CMP_EQ_OQ) == 0xff) [[likely]]
      return low;
    return SimdLanes::sqrt(x);
  }
};
#endif

}  // namespace
}  // namespace onefold::cpu

template <>
struct onefold::detail::LanesFor<onefold::cpu::Vector<double>> {
  using Type = cpu::SimdLanes<double>;
};

namespace onefold::cpu {
namespace {

// As round_if_certain(): returns the nearest values of `type`, and clears the lanes of `certain` that are in
// doubt.
ONEFOLD_INLINE Vector<double> rounded_lanes(DType type, const Estimated<Vector<double>>& value,
                                            Vector<int64_t>& certain) {
  const auto nearest = [&](Vector<double> low) {
    const Vector<double> alike = rounding_alike(type, value.high, low);
    return type == DType::float64 ? alike
                                  : to_doubles(__builtin_convertvector(alike, Vector<float, kLanes<double>>));
  };
  const Vector<double> margin = margin_of(value);
  const Vector<double> result = nearest(value.low + margin);
  certain &= is_in_range(value) &
             (bit_cast<Vector<int64_t>>(result) == bit_cast<Vector<int64_t>>(nearest(value.low - margin)));
  return result;
}

}  // namespace
}  // namespace onefold::cpu
