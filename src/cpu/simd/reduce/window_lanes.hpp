// The pieces of window.hpp, with a window sum in each lane of a vector.
#pragma once

#include "cpu/simd/vector.hpp"
#include "onefold/exact/window.hpp"

namespace onefold::cpu {
namespace {

struct VectorLanes {
  using Doubles = Vector<double>;

  ONEFOLD_INLINE static Doubles product_error(Doubles a, Doubles b, Doubles product) {
    return lane_fma(a, b, -product);
  }

  ONEFOLD_INLINE static Vector<int64_t> bits_above(Doubles sum, int64_t bias) {
    return bit_cast<Vector<int64_t>>(sum) - bias;
  }
};

// Adds the same part of each chain together, so that the lanes are summed only once.
struct ChainParts {
  Vector<int64_t> units[4] = {};
  int exponents[4] = {};
  int count = 0;

  ONEFOLD_INLINE auto next_chain() {
    count = 0;
    return [this](Vector<int64_t> part, int exponent) {
      units[count] += part;
      exponents[count++] = exponent;
    };
  }

  template <class Sum>
  ONEFOLD_INLINE void add_to(Sum& sum) const {
    for (int k = 0; k < count; ++k) sum.add(sum_of_lanes<int64_t>(units[k]), exponents[k]);
  }
};

using LaneRanges = Magnitudes<Vector<uint32_t>>;

// `range` in every lane of T. Any lower word of a double lies within it.
template <class T>
ONEFOLD_INLINE LaneRanges in_every_lane(MagnitudeRange range) {
  using Bits = Vector<BitsOf<T>>;
  constexpr int kLowBits = (8 * sizeof(T)) - 32;
  return {bit_cast<Vector<uint32_t>>(Bits{} + (((BitsOf<T>{range.largest} + 1) << kLowBits) - 1)),
          bit_cast<Vector<uint32_t>>(Bits{} + (BitsOf<T>{range.smallest} << kLowBits))};
}

}  // namespace
}  // namespace onefold::cpu
