// The small state of one line. put() is false where it cannot prove a result; the line's sums are then
// redone exactly. Extremes are never in doubt.
#pragma once

#include "onefold/exact/estimate.hpp"
#include "reduce/lines.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

// Of a double that is a whole number below 2^127.
ONEFOLD_INLINE int128 whole_of(double value) {
  if (absolute(value) < 0x1p63) return static_cast<int64_t>(value);
  const Decoded<double> decoded(value);
  return int128{decoded.significand()} << decoded.exponent;
}

// n * (sum of squares) - sum^2, as take_spread().
template <class L = OneDouble>
ONEFOLD_INLINE EstimateIn<L> spread_of(EstimateIn<L> sum, EstimateIn<L> squares, typename L::Real count) {
  constexpr bool kVector = !std::is_same_v<L, OneDouble>;
  sum = normalized(sum);
  squares = normalized(squares);
  EstimateIn<L> spread;
  add_product<L>(spread, count, squares.high);
  add_product<L>(spread, -sum.high, sum.high);
  add_product<L>(spread, count, squares.low);
  bool has_low = true;
  if constexpr (!kVector) has_low = sum.low != 0;
  if (has_low) {
    add_product<L>(spread, -2 * sum.high, sum.low);
    add_product<L>(spread, -sum.low, sum.low);
  }
  spread.lost += 2 * count * squares.lost;
  spread.lost += sum.lost == 0 ? sum.lost : (4 * (absolute(sum.high) + sum.lost) * sum.lost) + kSafeLeast;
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

// The sums of the finite elements' distances from any one point, and of their squares.
struct Deviations {
  Estimate values;
  Estimate squares;
};

// As round_if_certain(), of value * 2^exponent, which is not negative. Rounding twice does no harm unless the
// first result is a tie for the second.
ONEFOLD_COLD bool round_scaled_if_certain(DType type, Estimate value, int exponent, uint64_t& bits) {
  if (!round_if_certain(DType::float64, value, bits)) return false;
  const Decoded<double> near(bit_cast<double>(bits));
  if (near.magnitude == 0) return true;
  const auto beside = [&](int side) {
    return round_to(format_of(type),
                    unrounded((4 * near.magnitude) + side, near.exponent + exponent - 2, false));
  };
  bits = beside(1);
  return near.magnitude >> 52 != 0 && bits == beside(-1);
}

// `values` and `squares` are of the finite elements. For the squares and the deviations, the elements were
// divided by 2^exponent.
template <bool kSquares>
ONEFOLD_INLINE bool put_moments(const Outputs& out, int64_t at, const Tally& tally, const Estimate& values,
                                const Estimate& squares, const Deviations& deviations, int exponent = 0) {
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
  const auto put = [&](Statistic statistic, const Estimate& value, int scale = 0) {
    uint64_t bits = 0;
    certain &= scale == 0 ? round_if_certain(query.rounded_type, value, bits)
                          : round_scaled_if_certain(query.rounded_type, value, scale, bits);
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
    if (query.wants(kNorm)) put(kNorm, root(squares), exponent);
    if (count == 0 || count <= query.ddof) {
      out.put(kVar, at, format.nan());
      out.put(kStd, at, format.nan());
    } else if (query.wants(kVar) || query.wants(kStd)) {
      const double freedom = n - static_cast<double>(query.ddof);
      const Estimate spread = spread_of(deviations.values, deviations.squares, n);
      const bool in_two_steps = n * freedom >= 0x1p53;
      const Estimate variance =
          quotient(in_two_steps ? quotient(spread, n) : spread, in_two_steps ? freedom : n * freedom);
      if (query.wants(kVar)) put(kVar, variance, 2 * exponent);
      if (query.wants(kStd)) put(kStd, root(variance), exponent);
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
    return put_moments<false>(out, at, tally, values, {}, {});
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
    return put_moments<true>(out, at, sum.tally, sum.values, squares, {sum.values, squares});
  }
};

// A second try for a short line whose spread cancelled or whose squares left the range. Where the elements
// are close together, their distances from the least are exact. False if a result is still in doubt.
ONEFOLD_COLD bool put_second_try(FullState state, const Lines& lines, const Line& line, const Outputs& out) {
  constexpr int64_t kMostLength = 512;
  if (!state.ends.extremes.best[kLeast].found()) return false;  // a kernel that was not asked for it
  const DType type = lines.type;
  const int64_t least = ~state.ends.extremes.best[kLeast].score;
  const int64_t greatest = state.ends.extremes.best[kGreatest].score;
  const double low = value_of(type, bits_of_rank(type, least)).high;
  const double high = value_of(type, bits_of_rank(type, greatest)).high;
  const int binade = Decoded<double>(greater(absolute(low), absolute(high))).exponent + 52;
  const int exponent = type != DType::float64 || (binade > -300 && binade < 400) ? 0 : lesser(binade, 1000);
  const double scale = power_of_two<double>(-exponent);
  const bool centred =
      exponent == 0 || (!out.query.wants(kNorm) && high - low < lesser(absolute(low), absolute(high)));
  const bool constant = centred && least == greatest;
  if (!constant && line.length() > kMostLength) return false;
  Deviations deviations;
  ONEFOLD_ROLLED
  for (int64_t k = line.first; k < line.end && !constant; ++k) {
    const Offsets at = lines.reduced.at(k, line.start);
    const uint64_t bits = load_bits(type, lines.data, at.input);
    if (!lines.admits(at) || is_nan_bits(type, bits)) continue;
    const uint64_t steps = static_cast<uint64_t>(rank_of_bits(type, bits)) - static_cast<uint64_t>(least);
    double distance = is_float(type) ? value_of(type, bits).high * scale : static_cast<double>(steps);
    if (exponent > 0 && absolute(distance) < kSafeLeast && bits << 1 != 0) {  // it may have underflowed
      deviations.values.lost += kSafeLeast;
      deviations.squares.lost += kSafeLeast;
    }
    if (is_float(type) ? centred && add_with_error(distance, -low * scale) != 0 : steps >> 53 != 0)
      return false;
    deviations.values.add(distance);
    add_product(deviations.squares, distance, distance);
  }
  return put_moments<true>(out, line.start.result, state.sum.tally, state.sum.values,
                           exponent == 0 ? state.squares : deviations.squares, deviations, exponent);
}

// False where the line must be redone exactly.
template <class State>
ONEFOLD_INLINE bool put_if_certain(const State& state, const Lines& lines, const Line& line,
                                   const Outputs& out) {
  if (state.put(out, line.start.result)) return true;
  if constexpr (std::is_same_v<State, FullState>) return put_second_try(state, lines, line, out);
  return false;
}

}  // namespace onefold::detail
