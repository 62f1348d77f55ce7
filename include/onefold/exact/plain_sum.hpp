// The shortcut for float32: a few values of like size add exactly in one double.
#pragma once

#include <cmath>

#include "onefold/exact/magnitudes.hpp"

namespace onefold::detail {

ONEFOLD_INLINE int log_ceiling(int64_t count) { return 64 - leading_zeros(count | 1); }

// The range of values that are all positive. Their sum bounds the greatest, so it takes one instruction.
struct PositiveRange {
  float least = INFINITY;

  ONEFOLD_INLINE void include_bits(uint32_t bits) { least = fminf(least, bit_cast<float>(bits)); }
  ONEFOLD_INLINE void merge(const PositiveRange& other) { least = fminf(least, other.least); }
};

// Every value is a multiple of the last place of the least. So the sum is exact while no partial sum reaches
// 2^29 times that value: a double has 29 bits more.
template <class Range>
struct PlainSumOf {
  double sum = 0;
  Range range;

  ONEFOLD_INLINE void add(uint32_t bits) {
    sum += bit_cast<float>(bits);
    range.include_bits(bits);
  }

  ONEFOLD_INLINE void merge(const PlainSumOf& other) {
    sum += other.sum;
    range.merge(other.range);
  }

  // With a MagnitudeRange. `count` is below 2^29.
  ONEFOLD_INLINE bool is_exact(int64_t count) const {
    return range.is_exact(log_ceiling(count)) && is_finite(sum);
  }

  // With a PositiveRange.
  ONEFOLD_INLINE bool is_exact() const { return sum < range.least * 0x1p29; }
};

using PlainSum = PlainSumOf<MagnitudeRange>;
using PositiveSum = PlainSumOf<PositiveRange>;

}  // namespace onefold::detail
