// Which bin a value is in. Only comparisons with the edges decide; arithmetic merely picks the edge.
#pragma once

#include "onefold/exact/any_element.hpp"
#include "onefold/exact/estimate.hpp"

namespace onefold::detail {

// Slot 0 is for values below the first edge and for NaN, slot k + 1 is bin k, and the last slot is for
// values above the last edge. Real is float for float32 elements and double for all others.
template <class Real>
struct Binning {
  const Real* starts = nullptr;  // the least Real of each slot from 1 on: bins + 1 of them
  int bins = 0;
  bool even = false;  // nearest_edge() of edge k is k
  Real origin = 0;
  Real scale = 0;
  double last_edge = 0;
  int spacing = 1;  // of the starts
  Real blur = 0;    // where `even` holds, the largest size of beyond(k, start(k))

  ONEFOLD_INLINE Real start(int edge) const { return starts[edge * spacing]; }

  // About how many bins `value` lies above the edge. It never decreases as `value` grows, so outside the blur
  // its sign is that of the comparison with the edge.
  ONEFOLD_INLINE Real beyond(int edge, Real value) const {
    return ((value - origin) * scale) - static_cast<Real>(edge);
  }

  // Never decreases as `value` grows. So where `even` holds, it is one of the two edges of the value's bin.
  ONEFOLD_INLINE int nearest_edge(Real value) const {
    const Real guess = ((value - origin) * scale) + Real{0.5};
    const Real from_zero = guess > 0 ? guess : 0;
    return static_cast<int>(from_zero < static_cast<Real>(bins) ? from_zero : static_cast<Real>(bins));
  }

  ONEFOLD_INLINE int slot_beside(int edge, Real value) const { return edge + (value >= start(edge) ? 1 : 0); }

  ONEFOLD_INLINE int slot_of_even(Real value) const { return slot_beside(nearest_edge(value), value); }

  ONEFOLD_INLINE int slot_by_search(Real value) const {
    int edge = 0;
    for (int left = bins + 1; left > 1; left -= left / 2) {
      edge += value >= start(edge + (left / 2)) ? left / 2 : 0;
    }
    return slot_beside(edge, value);
  }

  ONEFOLD_INLINE int slot_of(Real value) const { return even ? slot_of_even(value) : slot_by_search(value); }

  // A Real that is in the same slot as the element.
  ONEFOLD_INLINE Real stand_in(DType type, uint64_t bits) const {
    if constexpr (sizeof(Real) == 4) {
      return bit_cast<float>(static_cast<uint32_t>(bits));
    } else {
      Halves value = value_of(type, bits);
      if (!is_wide_integer(type)) return value.high;
      // Rounded down, an integer passes the same edges; but it must not land on the last, which is closed.
      const double error = add_with_error(value.high, value.low);
      if (error < 0) value.high = bit_cast<double>(bit_cast<int64_t>(value.high) + (value.high > 0 ? -1 : 1));
      return error != 0 && value.high == last_edge ? start(bins) : value.high;
    }
  }
};

// How an element finds its group: its key is its label, or a value to be binned.
struct Grouping {
  int64_t count = 0;
  Binning<double> binning;  // no bins for labels

  // Outside [0, count) for a bad label, or for a value that no bin holds.
  ONEFOLD_INLINE int64_t group_of(DType type, uint64_t key) const {
    return binning.bins > 0 ? binning.slot_of(binning.stand_in(type, key)) - 1 : integer_of(type, key);
  }

  ONEFOLD_INLINE bool holds(int64_t group) const {
    return static_cast<uint64_t>(group) < static_cast<uint64_t>(count);
  }
};

}  // namespace onefold::detail
