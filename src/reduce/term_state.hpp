// The small state of one line for any formula: an Estimate of each term's sum.
#pragma once

#include "reduce/finish.hpp"

namespace onefold::detail {

// An element for the terms. A 64-bit integer that no double holds becomes an infinity, which leaves its line
// in doubt.
ONEFOLD_INLINE double as_double(DType type, uint64_t bits) {
  const Halves value = value_of(type, bits);
  if (!is_wide_integer(type)) return value.high;
  const double sum = value.high + value.low;
  return absolute(sum) < 0x1p53 ? sum : sum * infinity<double>();
}

// V is double, or a vector with a line, or a part of one, in each lane. Counts are doubles, so that they are
// lanes too.
template <class Terms, class V = double>
struct TermState {
  Estimated<V> sums[Terms::kCount];
  V count = {};         // of the elements that were not skipped
  V nans = {};          // among those
  V least_weight = {};  // or 0

  // Where `present` is false the element is not there, whatever it holds.
  template <class Mask>
  ONEFOLD_INLINE void add(V x, V y, Mask present, bool skip_nan) {
    using L = LanesOf<V>;
    Mask is_number = x == x;                                   // NOLINT(misc-redundant-expression)
    if constexpr (Terms::kOperands == 2) is_number &= y == y;  // NOLINT(misc-redundant-expression)
    const Mask counts = skip_nan ? present & is_number : present;
    count += counts ? L::all(1) : V{};
    nans += counts && !is_number ? L::all(1) : V{};
    if constexpr (kChecksWeights<Terms>) least_weight = counts && y < least_weight ? y : least_weight;
    Terms::evaluate(Exactly<V>{counts ? x : V{}}, Exactly<V>{counts ? y : V{}},
                    [&](int k, const auto& term) { add_term(sums[k], term); });
  }

  ONEFOLD_INLINE void merge(const TermState& other) {
    ONEFOLD_UNROLL
    for (int k = 0; k < Terms::kCount; ++k) sums[k].merge(other.sums[k]);
    count += other.count;
    nans += other.nans;
    least_weight = other.least_weight < least_weight ? other.least_weight : least_weight;
  }

  // False where the line must be redone exactly, as it must after an infinity.
  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    bool certain = fits_estimates(static_cast<int64_t>(count), out.query.ddof);
    visit_formula<Terms>(out.query.formula, [&]<class Op>(Op /*op*/) {
      const Slot<Op> slot{out, at};
      if (!Op::kTakesNegativeWeights && least_weight < 0) return out.faults->weight.report(at);
      if (kRounds<Op> && nans != 0) return slot.put_float(format_of(out.query.rounded_type).nan());
      certain &= put_estimate(slot, finish_of<Op>(given_estimates(count, out.query.ddof), +sums));
    });
    return certain;
  }
};

template <class State>
inline constexpr bool kIsTermState = false;
template <class Terms>
inline constexpr bool kIsTermState<TermState<Terms>> = true;

}  // namespace onefold::detail
