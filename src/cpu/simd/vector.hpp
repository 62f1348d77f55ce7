// The compiler's vector types at this target's native width.
//
// Everything in simd/ has internal linkage or is always inlined, apart from the entry points: the linker
// keeps one copy of any other inline function, and it might be the AVX-512 one. A test checks the objects.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <utility>

#include "cpu/isa.hpp"
#include "onefold/exact/float.hpp"

namespace onefold::cpu {
namespace {

using namespace detail;

#if defined(ONEFOLD_TARGET_AVX512)
constexpr Isa kThisIsa = Isa::avx512;
constexpr int kVectorBytes = 64;
#elif defined(ONEFOLD_TARGET_AVX2)
constexpr Isa kThisIsa = Isa::avx2;
constexpr int kVectorBytes = 32;
#else
constexpr Isa kThisIsa = Isa::scalar;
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
ONEFOLD_INLINE void store(void* to, const V& vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// At most as many elements as a vector has lanes; the other lanes are 0, and their memory is not touched.
template <class Lane>
ONEFOLD_INLINE Vector<Lane> load_first(const void* from, int count) {
#if defined(ONEFOLD_TARGET_AVX512)
  return bit_cast<Vector<Lane>>(_mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, count * sizeof(Lane)), from));
#else
#if defined(ONEFOLD_TARGET_AVX2)
  if constexpr (sizeof(Lane) >= 4) {
    const auto wanted = Vector<int>{0, 1, 2, 3, 4, 5, 6, 7} < count * int{sizeof(Lane) / 4};
    return bit_cast<Vector<Lane>>(
        _mm256_maskload_ps(static_cast<const float*>(from), bit_cast<__m256i>(wanted)));
  }
#endif
  Vector<Lane> vector = {};
  __builtin_memcpy(&vector, from, count * sizeof(Lane));
  return vector;
#endif
}

// Half 0 or 1.
template <class Lane, int kCount = kLanes<Lane>>
ONEFOLD_INLINE Vector<Lane, kCount / 2> half_of(Vector<Lane, kCount> lanes, int half) {
  Vector<Lane, kCount / 2> halves[2];
  __builtin_memcpy(halves, &lanes, sizeof lanes);
  return half == 0 ? halves[0] : halves[1];
}

// Lane k is lane `place(k)` of the two vectors end to end, each of kCount lanes.
template <int kCount, class V, class Place>
ONEFOLD_INLINE V shuffled(V a, V b, Place /*place*/) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Place{}(kLane)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Place{}(kLane)...});
#endif
  }(std::make_integer_sequence<int, kCount>{});
}

// By halves, which is shorter than one lane after another.
template <class Lane, int kCount = kLanes<Lane>, class Combine>
ONEFOLD_INLINE Lane combine_lanes(Vector<Lane, kCount> lanes, Combine combine) {
  if constexpr (kCount == 2) {
    return static_cast<Lane>(combine(Lane{lanes[0]}, Lane{lanes[1]}));
  } else {
    return combine_lanes<Lane, kCount / 2>(
        combine(half_of<Lane, kCount>(lanes, 0), half_of<Lane, kCount>(lanes, 1)), combine);
  }
}

template <class V>
ONEFOLD_INLINE V lane_min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
ONEFOLD_INLINE V lane_max(V a, V b) {
  return a > b ? a : b;
}

template <class Lane>
ONEFOLD_INLINE Lane least_lane(Vector<Lane> lanes) {
  return combine_lanes<Lane>(lanes, [](auto a, auto b) { return lane_min(a, b); });
}

template <class Lane>
ONEFOLD_INLINE Lane greatest_lane(Vector<Lane> lanes) {
  return combine_lanes<Lane>(lanes, [](auto a, auto b) { return lane_max(a, b); });
}

template <class Lane>
ONEFOLD_INLINE Lane sum_of_lanes(Vector<Lane> lanes) {
  return combine_lanes<Lane>(lanes, [](auto a, auto b) { return a + b; });
}

ONEFOLD_INLINE Vector<double> load_doubles(const double* from) { return load<Vector<double>>(from); }

// GCC 12 splits the generic conversions into halves.
ONEFOLD_INLINE Vector<double> to_doubles(Vector<float, kLanes<double>> floats) {
#if defined(ONEFOLD_TARGET_AVX512)
  return _mm512_maskz_cvtps_pd(0xff, floats);
#elif defined(ONEFOLD_TARGET_AVX2)
  return _mm256_cvtps_pd(floats);
#else
  return Vector<double>{floats[0], floats[1]};
#endif
}

ONEFOLD_INLINE Vector<double> load_doubles(const float* from) {
  return to_doubles(load<Vector<float, kLanes<double>>>(from));
}

// T is Float16 or BFloat16.
template <class T>
ONEFOLD_INLINE Vector<float> to_floats(Vector<uint16_t, kLanes<float>> bits) {
  [[maybe_unused]] constexpr bool kHalf = std::is_same_v<T, Float16>;
#if defined(ONEFOLD_TARGET_AVX512)
  if constexpr (kHalf) return _mm512_maskz_cvtph_ps(0xffff, bit_cast<__m256i>(bits));
  return bit_cast<Vector<float>>(
      bit_cast<Vector<uint32_t>>(_mm512_maskz_cvtepu16_epi32(0xffff, bit_cast<__m256i>(bits))) << 16);
#elif defined(ONEFOLD_TARGET_AVX2)
  if constexpr (kHalf) return _mm256_cvtph_ps(bit_cast<__m128i>(bits));
  return bit_cast<Vector<float>>(bit_cast<Vector<uint32_t>>(_mm256_cvtepu16_epi32(bit_cast<__m128i>(bits)))
                                 << 16);
#else
  return Vector<float>{T{bits[0]}, T{bits[1]}, T{bits[2]}, T{bits[3]}};
#endif
}

template <class T>
concept NarrowFloat = Floating<T> && sizeof(T) < 8;

template <NarrowFloat T>
ONEFOLD_INLINE Vector<float> load_floats(const T* from) {
  if constexpr (sizeof(T) == 4) {
    return load<Vector<float>>(from);
  } else {
    return to_floats<T>(load<Vector<uint16_t, kLanes<float>>>(from));
  }
}

// As load_first().
template <NarrowFloat T>
ONEFOLD_INLINE Vector<float> load_floats(const T* from, int count) {
  if constexpr (sizeof(T) == 4) {
    return load_first<float>(from, count);
  } else {
    return to_floats<T>(half_of<uint16_t>(load_first<uint16_t>(from, count), 0));
  }
}

// The first bytes, each in a lane of 32 or 64 bits.
template <class V>
ONEFOLD_INLINE V bytes_to_lanes(Vector<uint8_t, 16> bytes) {
  V lanes = {};
  [[maybe_unused]] constexpr bool kNarrow = sizeof(lanes[0]) == 4;
#if defined(ONEFOLD_TARGET_AVX512)
  lanes = bit_cast<V>(kNarrow ? _mm512_maskz_cvtepu8_epi32(0xffff, bit_cast<__m128i>(bytes))
                              : _mm512_maskz_cvtepu8_epi64(0xff, bit_cast<__m128i>(bytes)));
#elif defined(ONEFOLD_TARGET_AVX2)
  lanes = bit_cast<V>(kNarrow ? _mm256_cvtepu8_epi32(bit_cast<__m128i>(bytes))
                              : _mm256_cvtepu8_epi64(bit_cast<__m128i>(bytes)));
#else
  for (int k = 0; k < (kNarrow ? 4 : 2); ++k) lanes[k] = bytes[k];
#endif
  return lanes;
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

// Of the result of a comparison.
template <class Mask>
ONEFOLD_INLINE bool any_lane(Mask mask) {
#if defined(ONEFOLD_TARGET_AVX512)
  return _mm512_test_epi32_mask(bit_cast<__m512i>(mask), bit_cast<__m512i>(mask)) != 0;
#elif defined(ONEFOLD_TARGET_AVX2)
  return _mm256_movemask_epi8(bit_cast<__m256i>(mask)) != 0;
#else
  const auto halves = bit_cast<Vector<uint64_t>>(mask);
  return (halves[0] | halves[1]) != 0;
#endif
}

// The lanes that have a bit, moved to the front. The rest are of no use. Lanes have 64 bits, or with
// AVX-512 32.
template <class V>
ONEFOLD_INLINE V compressed(V lanes, uint32_t chosen) {
#if defined(ONEFOLD_TARGET_AVX512)
  const auto all = bit_cast<__m512i>(lanes);
  return bit_cast<V>(sizeof(lanes[0]) == 8 ? _mm512_mask_compress_epi64(all, chosen, all)
                                           : _mm512_mask_compress_epi32(all, chosen, all));
#elif defined(ONEFOLD_TARGET_AVX2)
  static_assert(sizeof(lanes[0]) == 8);
  // For each choice, a digit for each half of a lane: where it comes from.
  static constexpr uint32_t kSources[] = {0,      0x10,     0x32,     0x3210,    0x54,   0x5410,
                                          0x5432, 0x543210, 0x76,     0x7610,    0x7632, 0x763210,
                                          0x7654, 0x765410, 0x765432, 0x76543210};
  const auto sources = kSources[chosen] >> Vector<uint32_t>{0, 4, 8, 12, 16, 20, 24, 28};
  return bit_cast<V>(_mm256_permutevar8x32_epi32(bit_cast<__m256i>(lanes), bit_cast<__m256i>(sources)));
#else
  static_assert(sizeof(lanes[0]) == 8);
  return V{(chosen & 1) != 0 ? lanes[0] : lanes[1], lanes[1]};
#endif
}

template <class Visit>
ONEFOLD_INLINE void each_bit(uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

// The hardware's own prefetcher stops at each page, and falls behind a loop that also computes.
constexpr int kPrefetchBytes = 4096;

template <int kBytes, int kLocality = 3>
ONEFOLD_INLINE void prefetch_ahead(const void* from, int64_t distance = kPrefetchBytes) {
  for (int line = 0; line < kBytes; line += 64) {
    // An integer sum, since the address may lie past the array.
    const auto address = reinterpret_cast<std::uintptr_t>(from) + distance + line;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kLocality);
  }
}

template <class T>
ONEFOLD_INLINE void widen_to_floats(const T* from, int count, float* to) {
  int k = 0;
  for (; k + kLanes<float> <= count; k += kLanes<float>) {
    prefetch_ahead<1>(from + k);
    const Vector<float> floats = load_floats(from + k);
    __builtin_memcpy(to + k, &floats, sizeof floats);
  }
  for (; k < count; ++k) to[k] = from[k];
}

}  // namespace
}  // namespace onefold::cpu
