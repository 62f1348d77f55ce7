// The small state of one line. put() is false where it cannot prove a result; the line's sums are then
// redone exactly. Extremes are never in doubt.
#pragma once

#include "fold/outputs.hpp"
#include "onefold/detail/estimate.hpp"

namespace onefold::detail {

// Of a double that is a whole number below 2^127.
ONEFOLD_INLINE int128 whole_of(double value) {
  if (absolute(value) < 0x1p63) return static_cast<int64_t>(value);
  const Decoded<double> decoded(value);
  return int128{decoded.significand()} << decoded.exponent;
}

// n * (sum of squares) - sum^2, as take_spread().
ONEFOLD_INLINE Estimate spread_of(Estimate sum, Estimate squares, double count) {
  sum = normalized(sum);
  squares = normalized(squares);
  Estimate spread;
  add_product(spread, count, squares.high);
  add_product(spread, -sum.high, sum.high);
  if (squares.low != 0) add_product(spread, count, squares.low);
  if (sum.low != 0) {
    add_product(spread, -2 * sum.high, sum.low);
    add_product(spread, -sum.low, sum.low);
  }
  spread.lost += 2 * count * squares.lost;
  if (sum.lost != 0) spread.lost += (4 * (absolute(sum.high) + sum.lost) * sum.lost) + kSafeLeast;
  return spread;
}

struct Tally {
  int64_t count = 0;  // NaNs included
  int64_t nans = 0;
  int64_t infinities = 0;  // bit 0 for a positive one, bit 1 for a negative one

  ONEFOLD_INLINE void add_non_finite(double value) {
    nans += is_nan(value) ? 1 : 0;
    infinities |= is_nan(value) ? 0 : (has_sign(value) ? 2 : 1);
  }
};

// `values` and `squares` are of the finite elements.
template <bool kSquares>
ONEFOLD_INLINE bool put_moments(const Outputs& out, int64_t at, const Tally& tally, const Estimate& values,
                                const Estimate& squares) {
  const Query& query = out.query;
  const int64_t missing = query.skip_nan ? tally.nans : 0;
  const int64_t count = tally.count - missing;
  out.put(kCount, at, count);
  out.put(kMissing, at, missing);
  const FloatFormat format = format_of(query.rounded_type);
  if (tally.nans > missing || tally.infinities != 0) {
    const bool has_nan = tally.nans > missing;
    const uint64_t infinity = format.infinity() | (tally.infinities == 2 ? format.sign() : 0);
    for (int statistic = kSum; statistic < kNorm; ++statistic) {
      const bool undefined = has_nan || tally.infinities == 3 || statistic > kMean;
      out.put(static_cast<Statistic>(statistic), at, undefined ? format.nan() : infinity);
    }
    out.put(kNorm, at, has_nan ? format.nan() : format.infinity());
    return true;
  }

  // Past this, a count or the degrees of freedom may not fit a double.
  constexpr int64_t kMostCount = int64_t{1} << 52;
  bool certain = count < kMostCount && query.ddof > -kMostCount;
  const auto put = [&](Statistic statistic, const Estimate& value) {
    uint64_t bits = 0;
    certain &= round_if_certain(query.rounded_type, value, bits);
    out.put(statistic, at, bits);
  };
  const auto n = static_cast<double>(count);
  if (query.wants(kSum)) {
    if (!query.integer_sum) {
      put(kSum, values);
    } else if (values.lost == 0) {
      out.put_integer_sum(at, whole_of(values.high) + whole_of(values.low));
    } else {
      certain = false;
    }
  }
  if (query.wants(kMean)) count > 0 ? put(kMean, quotient(values, n)) : out.put(kMean, at, format.nan());
  if constexpr (kSquares) {
    if (query.wants(kNorm)) put(kNorm, root(squares));
    if (count == 0 || count <= query.ddof) {
      out.put(kVar, at, format.nan());
      out.put(kStd, at, format.nan());
    } else if (query.wants(kVar) || query.wants(kStd)) {
      const double freedom = n - static_cast<double>(query.ddof);
      const Estimate spread = spread_of(values, squares, n);
      const bool in_two_steps = n * freedom >= 0x1p53;
      const Estimate variance =
          quotient(in_two_steps ? quotient(spread, n) : spread, in_two_steps ? freedom : n * freedom);
      if (query.wants(kVar)) put(kVar, variance);
      if (query.wants(kStd)) put(kStd, root(variance));
    }
  }
  return certain;
}

// Each State has add(type, bits, index), merge(other) and put(outputs, at), and starts as {}.
struct SumState {
  Tally tally;
  Estimate values;

  // True for a finite element.
  ONEFOLD_INLINE bool add_value(DType type, Halves value) {
    ++tally.count;
    if (is_float(type) && !is_finite(value.high)) {
      tally.add_non_finite(value.high);
      return false;
    }
    values.add(value.high);
    if (is_wide_integer(type)) values.add(value.low);
    return true;
  }

  ONEFOLD_INLINE void add(DType type, uint64_t bits, int64_t /*index*/) {
    add_value(type, value_of(type, bits));
  }

  ONEFOLD_INLINE void merge(const SumState& other) {
    tally.count += other.tally.count;
    tally.nans += other.tally.nans;
    tally.infinities |= other.tally.infinities;
    values.merge(other.values);
  }

  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    return put_moments<false>(out, at, tally, values, {});
  }
};

struct ExtremeState {
  Extremes extremes = Extremes::none();

  // Indices come in increasing order, so a tie changes nothing.
  ONEFOLD_INLINE void add(DType type, uint64_t bits, int64_t index) {
    if (is_nan_bits(type, bits)) return extremes.best[kFirstNan].offer({0, index});
    const int64_t rank = rank_of_bits(type, bits);
    const bool first = !extremes.best[kGreatest].found();
    for (int search = kLeast; search <= kGreatest; ++search) {
      Best& best = extremes.best[search];
      const int64_t score = search == kLeast ? ~rank : rank;
      best.place = first || score > best.score ? index : best.place;
      best.score = greater(best.score, score);
    }
  }

  ONEFOLD_INLINE void merge(const ExtremeState& other) {
    for (int search = 0; search < kSearchCount; ++search)
      extremes.best[search].offer(other.extremes.best[search]);
  }

  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    out.put_extremes(at, extremes);
    return true;
  }
};

struct FullState {
  SumState sum;
  Estimate squares;
  ExtremeState ends;

  ONEFOLD_INLINE void add(DType type, uint64_t bits, int64_t index) {
    ends.add(type, bits, index);
    const Halves value = value_of(type, bits);
    if (!sum.add_value(type, value)) return;
    if (has_short_products(type)) return squares.add(value.high * value.high);
    for_each_product(type, value, value, [&](double a, double b) { add_product(squares, a, b); });
  }

  ONEFOLD_INLINE void merge(const FullState& other) {
    sum.merge(other.sum);
    squares.merge(other.squares);
    ends.merge(other.ends);
  }

  ONEFOLD_INLINE bool put(const Outputs& out, int64_t at) const {
    ends.put(out, at);
    return put_moments<true>(out, at, sum.tally, sum.values, squares);
  }
};

}  // namespace onefold::detail
