// From Totals to the answers: the one place where a statistic is defined, for host and device.
#pragma once

#include "onefold/core/query.hpp"
#include "onefold/exact/totals.hpp"
#include "onefold/int128.hpp"

namespace onefold::detail {

ONEFOLD_HD inline Pass pass_for(const Query& query) {
  const bool sums = query.wants(kSum) || query.wants(kMean) || query.wants(kCount) || query.wants(kMissing);
  const bool positions = query.wants(kArgmin) || query.wants(kArgmax);
  const bool extremes = positions || query.wants(kMin) || query.wants(kMax);
  const bool squares = query.wants(kVar) || query.wants(kStd) || query.wants(kNorm);
  if (squares || (sums && extremes)) return Pass::everything;
  if (sums) return Pass::sum;
  return positions ? Pass::positions : Pass::extremes;
}

ONEFOLD_HD inline Int128 integer_total(const ValueSum& sum, DigitSpan span) {
  constexpr int kUnits = -ValueSum::kLowestExponent / 32;
  uint128 magnitude = 0;
  for (int k = 3; k >= 0; --k) magnitude = (magnitude << 32) | static_cast<uint64_t>(sum.digits[kUnits + k]);
  return Int128::from_native(static_cast<int128>(span.negative ? -magnitude : magnitude));
}

// n * (sum of squares) - sum^2, which is n^2 times the variance. `span` is of `sums.values`.
ONEFOLD_HD inline LeadingDigits take_spread(Sums& sums, DigitSpan span, int64_t count) {
  int64_t* digits = sums.squares.digits;
  const auto add = [digits](int at, uint128 value, int64_t sign) {
    digits[at] += sign * static_cast<uint32_t>(value);
    digits[at + 1] += sign * static_cast<uint32_t>(value >> 32);
    digits[at + 2] += sign * static_cast<uint32_t>(value >> 64);
  };
  const DigitSpan squares = sums.squares.take_magnitude();
  ONEFOLD_ROLLED
  for (int k = squares.end - 1; k >= squares.first; --k) {
    add(k, uint128{static_cast<uint32_t>(digits[k])} * static_cast<uint64_t>(count - 1), 1);
  }
  ONEFOLD_ROLLED
  for (int k = 2 * span.first; k < (2 * span.end) - 1; ++k) {
    uint128 column = 0;
    for (int i = greater(span.first, k - span.end + 1); i < lesser(span.end, k - span.first + 1); ++i) {
      column +=
          static_cast<uint64_t>(sums.values.digits[i]) * static_cast<uint64_t>(sums.values.digits[k - i]);
    }
    add(k, column, -1);
  }
  return sums.squares.leading(sums.squares.take_magnitude());
}

// Stores the wanted statistics at their offsets in a result.
class ResultWriter {
 public:
  ONEFOLD_HD ResultWriter(const Query& query, void* result)
      : query_(query), result_(static_cast<char*>(result)) {}

  template <class T>
  ONEFOLD_HD void put(Statistic statistic, T value) const {
    if (!query_.wants(statistic)) return;
    __builtin_memcpy(__builtin_assume_aligned(result_ + query_.offsets[statistic], alignof(T)), &value,
                     sizeof value);
  }

  ONEFOLD_HD void put_bits(Statistic statistic, DType type, uint64_t bits) const {
    switch (size_of(type)) {
      case 1: put(statistic, static_cast<uint8_t>(bits)); break;
      case 2: put(statistic, static_cast<uint16_t>(bits)); break;
      case 4: put(statistic, static_cast<uint32_t>(bits)); break;
      default: put(statistic, bits);
    }
  }

 private:
  const Query& query_;
  char* result_;
};

template <bool kSquares>
ONEFOLD_HD void write_moments(Totals& totals, DigitSpan used, const Query& query, const ResultWriter& out) {
  Sums& sums = totals.sums;
  const int64_t missing = query.skip_nan ? sums.nans : 0;
  const int64_t count = totals.count - missing;
  out.put(kCount, count);
  out.put(kMissing, missing);

  const FloatFormat format = format_of(query.rounded_type);
  const bool has_nan = sums.nans > missing || (sums.infinities[0] != 0 && sums.infinities[1] != 0);
  const bool finite = !has_nan && sums.infinities[0] == 0 && sums.infinities[1] == 0;
  uint64_t sum = has_nan ? format.nan() : format.infinity() | (sums.infinities[1] != 0 ? format.sign() : 0);
  uint64_t mean = count == 0 ? format.nan() : sum;
  uint64_t variance = format.nan();
  uint64_t deviation = format.nan();

  if (kSquares && query.wants(kNorm)) {
    uint64_t norm = sums.nans > missing ? format.nan() : format.infinity();
    if (finite)
      norm = round_to(format, square_root(sums.squares.leading(sums.squares.take_magnitude()).unrounded()));
    out.put_bits(kNorm, query.rounded_type, norm);
  }

  const DigitSpan span = sums.values.take_magnitude(used);
  if (finite) {
    const LeadingDigits total = sums.values.leading(span);
    if (query.wants(kSum)) sum = round_to(format, total.unrounded());
    if (query.wants(kMean) && count > 0) mean = round_to(format, total.divided_by(count).unrounded());
    if (kSquares && (query.wants(kVar) || query.wants(kStd)) && count > 0 && count > query.ddof) {
      const uint64_t freedom = static_cast<uint64_t>(count) - static_cast<uint64_t>(query.ddof);
      const Unrounded exact =
          take_spread(sums, span, count).divided_by(count).divided_by(freedom).unrounded();
      variance = round_to(format, exact);
      if (query.wants(kStd)) deviation = round_to(format, square_root(exact));
    }
  }
  if (query.integer_sum) {
    out.put(kSum, integer_total(sums.values, span));
  } else {
    out.put_bits(kSum, query.rounded_type, sum);
  }
  out.put_bits(kMean, query.rounded_type, mean);
  out.put_bits(kVar, query.rounded_type, variance);
  out.put_bits(kStd, query.rounded_type, deviation);
}

// What min or max gives when there is nothing to choose from.
ONEFOLD_HD inline uint64_t extreme_of_nothing(DType type, Search search) {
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

ONEFOLD_HD inline void write_extreme(const Extremes& extremes, DType type, Search search, const Query& query,
                                     const ResultWriter& out) {
  const Chosen chosen = choose_extreme(extremes, type, search, query);
  out.put_bits(search == kLeast ? kMin : kMax, type, chosen.bits);
  out.put(search == kLeast ? kArgmin : kArgmax, chosen.index);
}

// Uses up `totals`. A kernel names its pass, to leave out the code for the others, and finds the `used`
// digits of the sum of values with a whole warp.
template <Pass kPass>
ONEFOLD_HD void write_statistics(Totals& totals, DigitSpan used, DType type, const Query& query,
                                 void* result) {
  const ResultWriter out(query, result);
  if constexpr (kPass == Pass::sum || kPass == Pass::everything) {
    write_moments<kPass == Pass::everything>(totals, used, query, out);
  }
  if constexpr (kPass != Pass::sum) {
    write_extreme(totals.extremes, type, kLeast, query, out);
    write_extreme(totals.extremes, type, kGreatest, query, out);
  }
}

inline void write_statistics(Totals& totals, DType type, const Query& query, void* result) {
  write_statistics<Pass::everything>(totals, totals.sums.values.used(), type, query, result);
}

}  // namespace onefold::detail
