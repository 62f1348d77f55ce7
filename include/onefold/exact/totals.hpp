// The exact state behind every whole-array statistic.
#pragma once

#include "onefold/exact/digits.hpp"
#include "onefold/exact/order.hpp"

namespace onefold::detail {

// The part that merges by adding word to word, in any order.
struct Sums {
  int64_t nans;
  int64_t infinities[2];  // positive, negative
  ValueSum values;        // of the finite elements
  SquareSum squares;

  template <Floating T>
  ONEFOLD_INLINE int64_t& counter_of(T non_finite) {
    return is_nan(non_finite) ? nans : infinities[has_sign(non_finite) ? 1 : 0];
  }
};

struct Totals {
  int64_t count;  // NaNs included
  Sums sums;
  Extremes extremes;

  ONEFOLD_INLINE static constexpr Totals none() { return {0, {}, Extremes::none()}; }

  // `other`'s places are moved on by `offset`.
  ONEFOLD_HD void merge(const Totals& other, int64_t offset = 0) {
    count += other.count;
    sums.nans += other.sums.nans;
    sums.infinities[0] += other.sums.infinities[0];
    sums.infinities[1] += other.sums.infinities[1];
    sums.values.merge(other.sums.values);
    sums.squares.merge(other.sums.squares);
    for (int search = 0; search < kSearchCount; ++search) {
      const Best& best = other.extremes.best[search];
      if (best.found()) extremes.best[search].offer({best.score, best.place + offset});
    }
  }
};

}  // namespace onefold::detail
