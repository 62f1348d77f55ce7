// From Extremes to min, max, their indices, and the formulas of the two ends.
#pragma once

#include "reduce/finish.hpp"

namespace onefold::detail {

// What min or max gives when there is nothing to choose from.
ONEFOLD_INLINE uint64_t extreme_of_nothing(DType type, Search search) {
  if (is_float(type)) return format_of(type).nan();
  const uint64_t ones = type == DType::boolean ? 1 : UINT64_MAX >> (64 - (8 * size_of(type)));
  const uint64_t largest = is_signed_integer(type) ? ones >> 1 : ones;
  return search == kLeast ? largest : largest ^ ones;
}

struct Chosen {
  uint64_t bits;
  int64_t index;
};

ONEFOLD_INLINE Chosen choose_extreme(const Extremes& extremes, DType type, Search search,
                                     const Query& query) {
  const int64_t flip = search == kLeast ? -1 : 0;
  const Best& best = extremes.best[search];
  const Best& nan = extremes.best[kFirstNan];
  uint64_t bits = best.found() ? bits_of_rank(type, best.score ^ flip) : extreme_of_nothing(type, search);
  int64_t index = best.found() ? best.place : -1;
  if (query.has_initial && best.loses_to({rank_of_bits(type, query.initial) ^ flip, -1}))
    bits = query.initial;
  if (nan.found() && !query.skip_nan) {
    bits = format_of(type).nan();
    index = nan.place;
  }
  return {bits, index};
}

// Two doubles hold any end, and any difference of two, so nothing is in doubt.
ONEFOLD_INLINE void put_formula_of_ends(const Outputs& out, int64_t at, uint64_t least, uint64_t greatest) {
  const auto estimate = [&](uint64_t bits) {
    const Halves value = value_of(out.type, bits);
    return Estimate{value.high, value.low};
  };
  visit_formula<Ends>(out.query.formula, [&]<class Op>(Op /*op*/) {
    const Slot<Op> slot{out, at};
    const Estimate result = Op::finish(estimate(least), estimate(greatest));
    if (slot.is_integer()) return slot.put_integer(whole_of(result.high) + whole_of(result.low));
    // Near an overflow the low part is not finite, and the high one is the rounded result.
    const DType type = out.query.rounded_type;
    const double low = is_finite(result.low) ? result.low + 0.0 : 0;
    if (is_finite(result.high)) return slot.put_float(nearest_bits(type, result.high, low));
    slot.put_float(is_nan(result.high) ? format_of(type).nan() : format_of(type).infinity());
  });
}

ONEFOLD_INLINE void put_extremes(const Outputs& out, int64_t at, const Extremes& extremes) {
  const Chosen least = choose_extreme(extremes, out.type, kLeast, out.query);
  const Chosen greatest = choose_extreme(extremes, out.type, kGreatest, out.query);
  out.put(kMin, at, least.bits);
  out.put(kArgmin, at, least.index);
  out.put(kMax, at, greatest.bits);
  out.put(kArgmax, at, greatest.index);
  if (out.query.wants(kFormula)) put_formula_of_ends(out, at, least.bits, greatest.bits);
}

}  // namespace onefold::detail
