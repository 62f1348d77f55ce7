// The compiler's vector types at this target's native width.
//
// Everything in simd/ has internal linkage or is always inlined, apart from the entry points: the linker
// keeps one copy of any other inline function, and it might be the AVX-512 one. A test checks the objects.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "cpu/targets.hpp"
#include "onefold/detail/portable.hpp"

namespace onefold::cpu {
namespace {

using namespace detail;

#if defined(ONEFOLD_TARGET_AVX512)
constexpr Target kThisTarget = Target::avx512;
constexpr int kVectorBytes = 64;
#elif defined(ONEFOLD_TARGET_AVX2)
constexpr Target kThisTarget = Target::avx2;
constexpr int kVectorBytes = 32;
#else
constexpr Target kThisTarget = Target::scalar;
constexpr int kVectorBytes = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int kCount>
struct VectorType {
  using Type __attribute__((vector_size(kCount * sizeof(T)))) = T;
};

template <class T, int kCount = kLanes<T>>
using Vector = typename VectorType<T, kCount>::Type;

// From any alignment.
template <class V>
ONEFOLD_INLINE V load(const void* from) {
  V vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
ONEFOLD_INLINE V lane_min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
ONEFOLD_INLINE V lane_max(V a, V b) {
  return a > b ? a : b;
}

ONEFOLD_INLINE Vector<double> load_doubles(const double* from) { return load<Vector<double>>(from); }

// GCC 12 splits the generic conversion into halves.
ONEFOLD_INLINE Vector<double> load_doubles(const float* from) {
#if defined(ONEFOLD_TARGET_AVX512)
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
#elif defined(ONEFOLD_TARGET_AVX2)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
  return Vector<double>{from[0], from[1]};
#endif
}

template <class V>
ONEFOLD_INLINE V lane_fma(V a, V b, V c) {
  [[maybe_unused]] constexpr bool kSingle = sizeof(a[0]) == 4;
#if defined(ONEFOLD_TARGET_AVX512)
  if constexpr (kSingle) {
    return _mm512_fmadd_ps(a, b, c);
  } else {
    return _mm512_fmadd_pd(a, b, c);
  }
#elif defined(ONEFOLD_TARGET_AVX2)
  if constexpr (kSingle) {
    return _mm256_fmadd_ps(a, b, c);
  } else {
    return _mm256_fmadd_pd(a, b, c);
  }
#else
  for (unsigned k = 0; k < sizeof(V) / sizeof(a[0]); ++k) {
    c[k] = kSingle ? __builtin_fmaf(a[k], b[k], c[k]) : __builtin_fma(a[k], b[k], c[k]);
  }
  return c;
#endif
}

// A bit for each lane of the result of a comparison.
template <class Mask>
ONEFOLD_INLINE uint32_t lane_bits(Mask mask) {
  constexpr bool kNarrow = sizeof(mask[0]) == 4;
#if defined(ONEFOLD_TARGET_AVX512)
  return kNarrow ? _mm512_movepi32_mask(bit_cast<__m512i>(mask))
                 : _mm512_movepi64_mask(bit_cast<__m512i>(mask));
#elif defined(ONEFOLD_TARGET_AVX2)
  return kNarrow ? _mm256_movemask_ps(bit_cast<__m256>(mask)) : _mm256_movemask_pd(bit_cast<__m256d>(mask));
#else
  uint32_t bits = 0;
  for (int k = 0; k < (kNarrow ? 4 : 2); ++k) bits |= static_cast<uint32_t>(mask[k] & 1) << k;
  return bits;
#endif
}

template <class Visit>
ONEFOLD_INLINE void each_bit(uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

// The hardware's own prefetcher stops at each page, and falls behind a loop that also computes.
constexpr int kPrefetchBytes = 4096;

template <int kBytes>
ONEFOLD_INLINE void prefetch_ahead(const void* from, int distance = kPrefetchBytes) {
  for (int line = 0; line < kBytes; line += 64) {
    // An integer sum, since the address may lie past the array.
    const auto address = reinterpret_cast<std::uintptr_t>(from) + distance + line;
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
  }
}

}  // namespace
}  // namespace onefold::cpu
