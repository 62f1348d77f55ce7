// The lanes that kernels run on: a vector, or several in step.
#pragma once

#include "cpu/simd/lanes.hpp"
#include "onefold/detail/powers.hpp"

namespace onefold::cpu {
namespace {

ONEFOLD_INLINE Vector<float> narrowed(Vector<double> first, Vector<double> second) {
#if defined(ONEFOLD_TARGET_AVX512)
  return _mm512_maskz_insertf32x8(0xffff, _mm512_castps256_ps512(_mm512_maskz_cvtpd_ps(0xff, first)),
                                  _mm512_maskz_cvtpd_ps(0xff, second), 1);
#elif defined(ONEFOLD_TARGET_AVX2)
  return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
#else
  return Vector<float>{static_cast<float>(first[0]), static_cast<float>(first[1]),
                       static_cast<float>(second[0]), static_cast<float>(second[1])};
#endif
}

template <class R>
struct KernelLanes : SimdLanes<R> {
  // As Powers::scale(), and the lesser of two that are not NaN.
#if defined(ONEFOLD_TARGET_AVX512)
  ONEFOLD_INLINE static Vector<float> scale(Vector<float> x, Vector<float> whole) {
    return _mm512_maskz_scalef_ps(0xffff, x, whole);
  }
  ONEFOLD_INLINE static Vector<double> scale(Vector<double> x, Vector<double> whole) {
    return _mm512_maskz_scalef_pd(0xff, x, whole);
  }
  ONEFOLD_INLINE static Vector<float> least(Vector<float> a, Vector<float> b) {
    return _mm512_maskz_min_ps(0xffff, a, b);
  }
  ONEFOLD_INLINE static Vector<double> least(Vector<double> a, Vector<double> b) {
    return _mm512_maskz_min_pd(0xff, a, b);
  }
#else
  ONEFOLD_INLINE static Vector<R> scale(Vector<R> x, Vector<R> whole) {
    return Powers<SimdLanes<R> >::scale(x, whole);
  }
  ONEFOLD_INLINE static Vector<R> least(Vector<R> a, Vector<R> b) { return lane_min(a, b); }
#endif
};

// A polynomial is one long chain of steps, and the processor overlaps too few of those by itself.
template <class R>
struct SteppedLanes {
  using One = KernelLanes<R>;
  using Scalar = R;
  using Bits = void;
  static constexpr int kVectors = kThisIsa == Isa::avx512 ? 8 : 4;

  struct Real {
    Vector<R> parts[kVectors];

    ONEFOLD_INLINE Real operator*(R factor) const {
      return each([&](int n) { return parts[n] * factor; });
    }
    ONEFOLD_INLINE Real operator-() const {
      return each([&](int n) { return -parts[n]; });
    }
  };

  template <class Part>
  ONEFOLD_INLINE static Real each(Part part) {
    Real found;
#pragma GCC unroll 8
    for (int n = 0; n < kVectors; ++n) found.parts[n] = part(n);
    return found;
  }

  ONEFOLD_INLINE static Real all(R value) {
    return each([&](int) { return One::all(value); });
  }
  ONEFOLD_INLINE static Real rint(const Real& x) {
    return each([&](int n) { return One::rint(x.parts[n]); });
  }
  ONEFOLD_INLINE static Real fma(const Real& a, const Real& b, const Real& c) {
    return each([&](int n) { return One::fma(a.parts[n], b.parts[n], c.parts[n]); });
  }
  ONEFOLD_INLINE static Real scale(const Real& x, const Real& whole) {
    return each([&](int n) { return One::scale(x.parts[n], whole.parts[n]); });
  }
  ONEFOLD_INLINE static Real least(const Real& a, const Real& b) {
    return each([&](int n) { return One::least(a.parts[n], b.parts[n]); });
  }
};

}  // namespace
}  // namespace onefold::cpu
