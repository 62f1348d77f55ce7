// The statistics that share the sum and the sum of squares, which the tuned kernels find. Each is its
// reduction's finish.
#pragma once

#include "onefold/exact/totals.hpp"
#include "reduce/extremes.hpp"

namespace onefold::detail {

struct Tally {
  int64_t count = 0;  // NaNs included
  int64_t nans = 0;
  int64_t infinities = 0;  // bit 0 for a positive one, bit 1 for a negative one

  ONEFOLD_INLINE static Tally of(int64_t count, const Sums& sums) {
    return {count, sums.nans, (sums.infinities[0] != 0 ? 1 : 0) | (sums.infinities[1] != 0 ? 2 : 0)};
  }

  ONEFOLD_INLINE void add_non_finite(double value) {
    nans += is_nan(value) ? 1 : 0;
    infinities |= is_nan(value) ? 0 : (has_sign(value) ? 2 : 1);
  }

  ONEFOLD_INLINE int64_t used(const Query& query) const { return query.skip_nan ? count - nans : count; }

  // The sum, unless it is finite; then 0.
  ONEFOLD_INLINE double non_finite_sum(const Query& query) const {
    const bool has_nan = nans != 0 && !query.skip_nan;
    return sum_of_non_finite(has_nan || (infinities & 1) != 0, has_nan || (infinities & 2) != 0);
  }

  ONEFOLD_INLINE bool is_finite(const Query& query) const {
    return (nans == 0 || query.skip_nan) && infinities == 0;
  }
};

using StandardDeviation = Deviation<Variance>;

// Writes the counts, and all the rest if an element that counts is not finite. False if that is still to do.
template <bool kSquares>
ONEFOLD_INLINE bool put_tally(const Outputs& out, int64_t at, const Tally& tally) {
  const Query& query = out.query;
  const int64_t count = tally.used(query);
  out.put(kCount, at, count);
  out.put(kMissing, at, tally.count - count);
  if (tally.is_finite(query)) return false;
  const bool has_nan = tally.nans != 0 && !query.skip_nan;
  const double sums[] = {tally.non_finite_sum(query), sum_of_non_finite(true, has_nan)};
  if (query.wants(kSum)) put_non_finite<Sum>({out, at}, count, sums);
  if (query.wants(kMean)) put_non_finite<Mean>({out, at}, count, sums);
  if (kSquares && query.wants(kVar)) put_non_finite<Variance>({out, at}, count, sums);
  if (kSquares && query.wants(kStd)) put_non_finite<StandardDeviation>({out, at}, count, sums);
  if (kSquares && query.wants(kNorm)) put_non_finite<Norm>({out, at}, count, sums + 1);
  return true;
}

// The sums of the finite elements' distances from any one point, and of their squares.
template <class N>
struct Deviations {
  N values;
  N squares;
};

// Calls `put(Op{}, finished, degree)` for each statistic that is wanted. Dividing the elements of the squares
// and of the deviations by s would divide that result by s^degree.
template <bool kSquares, class Counts, class N, class Put>
ONEFOLD_INLINE void finish_moments(const Query& query, const Counts& given, const N& values, const N& squares,
                                   const Deviations<N>& deviations, Put put) {
  if (query.wants(kSum)) put(Sum{}, Sum::finish(given, values), 0);
  if (query.wants(kMean)) put(Mean{}, Mean::finish(given, values), 0);
  if constexpr (kSquares) {
    if (query.wants(kNorm)) put(Norm{}, Norm::finish(given, squares), 1);
    if (!query.wants(kVar) && !query.wants(kStd)) return;
    const auto variance = Variance::finish(given, deviations.values, deviations.squares);
    if (query.wants(kVar)) put(Variance{}, variance, 2);
    if (query.wants(kStd)) put(StandardDeviation{}, StandardDeviation::of_variance(variance), 1);
  }
}

// `values` and `squares` are of the finite elements. For the squares and the deviations, the elements were
// divided by 2^exponent. False where a result is in doubt.
template <bool kSquares>
ONEFOLD_INLINE bool put_moments(const Outputs& out, int64_t at, const Tally& tally, const Estimate& values,
                                const Estimate& squares, const Deviations<Estimate>& deviations,
                                int exponent = 0) {
  if (put_tally<kSquares>(out, at, tally)) return true;
  const int64_t count = tally.used(out.query);
  bool certain = fits_estimates(count, out.query.ddof);
  finish_moments<kSquares>(out.query, given_estimates(static_cast<double>(count), out.query.ddof), values,
                           squares, deviations, [&]<class Op>(Op /*op*/, const auto& finished, int degree) {
                             certain &= put_estimate<Op>({out, at}, finished, degree * exponent);
                           });
  return certain;
}

// The digits that finishing Totals needs beside their own. A kernel keeps them in shared memory.
template <bool kSquares>
struct MomentRoom {
  int64_t digits[kSquares ? arena_digits<Variance>() + arena_digits<Mean>() : arena_digits<Mean>()];
};

// Uses up `totals`. The digits of its sum outside `used` are 0.
template <bool kSquares>
ONEFOLD_COLD void put_exact_moments(const Outputs& out, int64_t at, Totals& totals, DigitSpan used,
                                    MomentRoom<kSquares>& room) {
  const Tally tally = Tally::of(totals.count, totals.sums);
  if (put_tally<kSquares>(out, at, tally)) return;
  DigitArena arena{room.digits};
  const Exact values = Exact::of(totals.sums.values, used, &arena);
  Exact squares;
  if (kSquares && out.query.wants_any(kOfSquares))
    squares = Exact::of(totals.sums.squares, totals.sums.squares.used(), &arena);
  finish_moments<kSquares>(
      out.query, given_exactly(tally.used(out.query), out.query.ddof, &arena), values, squares,
      {values, squares},
      [&]<class Op>(Op /*op*/, const auto& finished, int /*degree*/) { put_exact<Op>({out, at}, finished); });
}

// On the host: all that the query wants. Uses up `totals`.
inline void put_totals(const Outputs& out, int64_t at, Totals& totals) {
  if (out.query.pass() != Pass::sum) put_extremes(out, at, totals.extremes);
  MomentRoom<true> room;
  if (out.query.wants_any(kOfSum | kOfSquares))
    put_exact_moments(out, at, totals, totals.sums.values.used(), room);
}

}  // namespace onefold::detail
