#pragma once

#include "cpu/simd/matmul/runs.hpp"

namespace onefold::cpu {
namespace {

// Both ends of some intervals, rounded to T.
template <class T>
struct RoundedEnds {
  Vector<T, kWidth> below;
  Vector<T, kWidth> above;

  ONEFOLD_INLINE RoundedEnds(Real least, Real greatest)
      : below(__builtin_convertvector(least, Vector<T, kWidth>)),
        above(__builtin_convertvector(greatest, Vector<T, kWidth>)) {}

  // By their bits, since a zero has a sign.
  ONEFOLD_INLINE uint32_t differing() const {
    using Bits = Vector<BitsOf<T>, kWidth>;
#if defined(ONEFOLD_TARGET_AVX512)
    if constexpr (sizeof(T) == 4)
      return _mm256_cmpneq_epi32_mask(bit_cast<__m256i>(below), bit_cast<__m256i>(above));
#endif
    return lane_bits(
        __builtin_convertvector(bit_cast<Bits>(below) ^ bit_cast<Bits>(above), Vector<uint64_t>) != 0);
  }
};

}  // namespace
}  // namespace onefold::cpu
