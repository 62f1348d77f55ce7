// The first try at each result of a running sum. A float32 has so many bits fewer than a double that plain
// arithmetic nearly always proves its rounding; a float64 takes the reduction's own finish. Below, u is
// 2^-53.
#pragma once

#include "scan/remainder.hpp"

namespace onefold::detail {

template <class V>
struct Proposal {
  V value;  // it rounds to the result
  decltype(V{} < V{}) is_certain;
};

// What changes only where a window's count does.
template <class V>
struct WindowCounts {
  V count = {};
  V divisor = {};
  V inverse = {};

  WindowCounts() = default;

  ONEFOLD_INLINE WindowCounts(const ScanJob& job, V numbers) : count(numbers), divisor(numbers) {
    if (job.statistic == kSum) divisor = LanesOf<V>::all(1);
    if (job.statistic == kVar || job.statistic == kStd) divisor *= numbers - static_cast<double>(job.ddof);
    inverse = 1 / divisor;
  }
};

// A number that is nearer to `value` than a quarter of this rounds to the same float32. It is the distance to
// the tie in the middle of the two floats around `value`; the quarter is for the closer ties below a power of
// two. Subnormal floats have other ties, so there it is negative.
template <class V>
ONEFOLD_INLINE V distance_to_tie(V value, bool may_underflow) {
  using L = LanesOf<V>;
  const auto tie = (bit_cast<typename L::Bits>(value) & ~uint64_t{0x1fffffff}) | 0x10000000;
  const V distance = absolute(value - bit_cast<V>(tie));
  if (!may_underflow) return distance;
  return value != 0 ? distance - 0x1p-149 : distance;
}

// The roundings make at most 4 u of the value. Ties are common where a sum is short, so a value that is exact
// is taken too: one step of Newton's finds a quotient that is.
template <bool kRolls, class V>
ONEFOLD_INLINE Proposal<V> propose_single(const Estimated<V>& sum, const WindowCounts<V>& counts) {
  using L = LanesOf<V>;
  const V total = sum.high + sum.low;
  V value = total;
  V lost = sum.lost;
  auto is_certain = sum.low == 0;
  is_certain &= sum.lost == 0;
  if constexpr (kRolls) {
    value *= counts.inverse;
    value = L::fma(L::fma(-value, counts.divisor, total), counts.inverse, value);
    is_certain &= L::fma(-value, counts.divisor, total) == 0;
    lost *= counts.inverse;
  }
  is_certain |= distance_to_tie(value, kRolls) >= L::fma(absolute(value), L::all(0x1p-49), 16 * lost);
  return {value, is_certain};
}

// n S2 - S1^2, with the leading products exact, so that an offset cancels without harm. The tails err by at
// most 5 u of their sizes. All else makes at most 8 u of the variance.
template <class V>
ONEFOLD_INLINE Proposal<V> propose_single_spread(bool is_root, const Estimated<V>& sum,
                                                 const Estimated<V>& squares, const WindowCounts<V>& counts) {
  using L = LanesOf<V>;
  const V n = counts.count;
  const V first = n * squares.high;
  const V second = sum.high * sum.high;
  const V first_tail = n * squares.low;
  const V second_tail = L::fma(L::all(2), sum.high, sum.low) * sum.low;
  const V errors = L::fma(n, squares.high, -first) - L::fma(sum.high, sum.high, -second);
  const V variance = ((first - second) + (errors + (first_tail - second_tail))) * counts.inverse;

  const V tails =
      L::fma(absolute(first) + second, L::all(0x1p-53), absolute(first_tail) + absolute(second_tail));
  const V lost = L::fma(absolute(sum.high) + absolute(sum.low) + sum.lost, 2 * sum.lost, n * squares.lost);
  const V error =
      L::fma(L::fma(tails, L::all(0x1p-51), lost), 16 * counts.inverse, absolute(variance) * 0x1p-47);
  if (!is_root) return {variance, distance_to_tie(variance, true) >= error};
  const V deviation = L::sqrt(variance);
  return {deviation, distance_to_tie(deviation, true) * deviation >= error};
}

template <class V>
ONEFOLD_INLINE Proposal<V> propose_double(const Estimated<V>& value) {
  const V margin = margin_of(value);
  const V above = value.high + (value.low + margin);
  return {above, above == value.high + (value.low - margin) && is_in_range(value)};
}

// The second try at a float64 variance, for data far from 0. The products of n S2 - S1^2 are split exactly
// and added from the greatest down, so the two doubles of the sum hold only what did not cancel.
template <class V>
ONEFOLD_INLINE Proposal<V> propose_offset_spread(const ScanJob& job, const HeldSums<V, 3>& held, V count) {
  const auto& [sum, squares, errors] = held.of;
  const auto times = [](V a, V b) ONEFOLD_ALWAYS { return Exactly<V>{a} * Exactly<V>{b}; };
  const Estimated<V> first = times(count, squares.high);
  const Estimated<V> second = times(-sum.high, sum.high);
  Estimated<V> spread{first.high, V{}, first.lost + second.lost};
  spread.add(second.high);
  spread.add(first.low);
  spread.add(second.low);
  spread.merge(times(count, squares.low));
  spread.merge(times(count, errors.high));
  spread.merge(times(-2 * sum.high, sum.low));
  spread.merge(times(count, errors.low));
  spread.merge(times(-sum.low, sum.low));
  spread.lost += scaled_loss(squares.lost + errors.lost, count) +
                 scaled_loss(sum.lost, 2 * (absolute(sum.high) + absolute(sum.low) + sum.lost));
  const auto given = given_estimates(count, job.ddof);
  const Estimated<V> variance = ratio(spread, given.count * given.freedom).value;
  return propose_double(job.statistic == kStd ? root(variance) : variance);
}

template <bool kSingle, bool kRolls, class V, int kParts>
ONEFOLD_INLINE Proposal<V> propose(const ScanJob& job, const HeldSums<V, kParts>& held,
                                   const WindowCounts<V>& counts) {
  const Estimated<V>& sum = held.of[0];
  if constexpr (kSingle && kParts == 1) {
    return propose_single<kRolls>(sum, counts);
  } else if constexpr (kSingle) {
    return propose_single_spread(job.statistic == kStd, sum, held.squares(), counts);
  } else if constexpr (kParts == 1) {
    if (!kRolls || job.statistic == kSum) return propose_double(sum);
    return propose_double(Mean::finish(given_estimates(counts.count, 0), sum).value);
  } else {
    const auto variance = Variance::finish(given_estimates(counts.count, job.ddof), sum, held.squares());
    return propose_double(job.statistic == kStd ? root(variance.value) : variance.value);
  }
}

}  // namespace onefold::detail
