// The shortcut for float32: a few values of like size add exactly in one double.
#pragma once

#include "onefold/exact/magnitudes.hpp"

namespace onefold::detail {

ONEFOLD_INLINE int log_ceiling(int64_t count) { return 64 - leading_zeros(count | 1); }

struct PlainSum {
  double sum = 0;
  MagnitudeRange range;

  ONEFOLD_INLINE void add(uint32_t bits) {
    sum += bit_cast<float>(bits);
    range.include_bits(bits);
  }

  ONEFOLD_INLINE void merge(const PlainSum& other) {
    sum += other.sum;
    range.merge(other.range);
  }

  // `count` is below 2^29.
  ONEFOLD_INLINE bool is_exact(int64_t count) const {
    return range.is_exact(log_ceiling(count)) && is_finite(sum);
  }
};

}  // namespace onefold::detail
