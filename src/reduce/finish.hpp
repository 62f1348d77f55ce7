// Runs a reduction's finish on each kind of number, and writes the result.
#pragma once

#include <utility>

#include "reduce/formulas.hpp"
#include "reduce/outputs.hpp"

namespace onefold::detail {

template <class N>
struct Given {
  N count;
  N ddof;
  N freedom;  // count - ddof, or 0 if that is negative
};

template <class Op, class Counts, class N, size_t... kTerm>
ONEFOLD_INLINE constexpr auto finish_of(const Counts& given, const N* sums,
                                        std::index_sequence<kTerm...> /*terms*/) {
  return Op::finish(given, sums[kTerm]...);
}

template <class Op, class Counts, class N>
ONEFOLD_INLINE constexpr auto finish_of(const Counts& given, const N* sums) {
  return finish_of<Op>(given, sums, std::make_index_sequence<Op::Terms::kCount>{});
}

// One result of Op, among the outputs.
template <class Op>
struct Slot {
  const Outputs& out;
  int64_t at;

  ONEFOLD_INLINE bool is_integer() const {
    return Op::kYields != Yields::rounded && (Op::kYields != Yields::total || out.query.integer_sum);
  }

  ONEFOLD_INLINE void put_float(uint64_t bits) const {
    store_bits(size_of(out.query.rounded_type), out.targets.of[Op::kStatistic], at, bits);
  }

  ONEFOLD_INLINE void put_integer(int128 value) const {
    if (Op::kYields == Yields::total) return out.put_integer_sum(at, value, Op::kStatistic);
    out.put(Op::kStatistic, at,
            Op::kYields == Yields::count ? value : (value == 0) == (Op::kYields == Yields::is_zero));
  }
};

// Estimates

// Past this, a count or the degrees of freedom may not fit a double.
inline constexpr int64_t kMostEstimatedCount = int64_t{1} << 52;

ONEFOLD_INLINE bool fits_estimates(int64_t count, int64_t ddof) {
  return count < kMostEstimatedCount && ddof > -kMostEstimatedCount && ddof < kMostEstimatedCount;
}

template <class V>
ONEFOLD_INLINE Given<Whole<V>> given_estimates(V count, int64_t ddof) {
  const V fewer = LanesOf<V>::all(static_cast<double>(ddof));
  return {{{count}}, {{fewer}}, {{count > fewer ? count - fewer : V{}}}};
}

// As round_if_certain(), of value * 2^exponent, which is not negative. Rounding twice does no harm unless the
// first result is a tie for the second. Static, so that each instruction set keeps its own copy.
[[maybe_unused]] static ONEFOLD_COLD bool round_scaled_if_certain(DType type, Estimate value, int exponent,
                                                                  uint64_t& bits) {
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

// Writes finished * 2^scale. False where it cannot prove the result.
template <class Op, class Finished>
ONEFOLD_INLINE bool put_estimate(Slot<Op> slot, const Finished& finished, int scale = 0) {
  const auto [value, undefined] = as_quotient(finished);
  if (slot.is_integer()) {
    const bool certain = value.lost == 0 && absolute(value.high) + absolute(value.low) < 0x1p126;
    if (certain) slot.put_integer(whole_of(value.high) + whole_of(value.low));
    return certain;
  }
  const DType type = slot.out.query.rounded_type;
  uint64_t bits = format_of(type).nan();
  const bool certain = undefined || (scale == 0 ? round_if_certain(type, value, bits)
                                                : round_scaled_if_certain(type, value, scale, bits));
  slot.put_float(bits);
  return certain;
}

// Doubles

// The finish is run as IEEE would run it. So a NaN or an infinity needs no rule of each reduction's own. Of a
// finite sum among the others, only the sign matters.
template <class Op>
ONEFOLD_INLINE void put_non_finite(Slot<Op> slot, int64_t count, const double* sums) {
  const Given<Whole<double>> whole = given_estimates(static_cast<double>(count), slot.out.query.ddof);
  const double result =
      finish_of<Op>(Given<double>{whole.count.value, whole.ddof.value, whole.freedom.value}, sums);
  const DType type = slot.out.query.rounded_type;
  const FloatFormat format = format_of(type);
  if (is_finite(result)) return slot.put_float(nearest_bits(type, result, 0));
  slot.put_float(is_nan(result) ? format.nan() : format.infinity() | (has_sign(result) ? format.sign() : 0));
}

// What IEEE gives for a sum with these among its terms, or 0 if there are none. A NaN counts as both
// infinities.
ONEFOLD_INLINE double sum_of_non_finite(bool positive, bool negative) {
  return (positive ? infinity<double>() : 0) + (negative ? -infinity<double>() : 0);
}

// Exact numbers

inline constexpr int kGivenDigits = 6;

ONEFOLD_INLINE Given<Exact> given_exactly(int64_t count, int64_t ddof, DigitArena* arena) {
  const uint64_t freedom = count > ddof ? static_cast<uint64_t>(count) - static_cast<uint64_t>(ddof) : 0;
  return {Exact::of(count, arena), Exact::of(ddof, arena), Exact::of(freedom, false, arena)};
}

// The most digits that Op takes from an arena, for any elements.
template <class Op>
ONEFOLD_HD constexpr int arena_digits() {
  int taken = kGivenDigits;
  const ExactBound whole{0, 2, &taken};
  const TermBound widest = TermBound::of(DType::float64, exponents_of(DType::float64));
  ExactBound sums[Op::Terms::kCount] = {};
  Op::Terms::evaluate(widest, widest, [&](int k, TermBound term) {
    // A LongSum is a few digits wider.
    sums[k] = {term.first_digit() - 4, term.first_digit() + term.digit_count() + 4, &taken};
  });
  finish_of<Op>(Given<ExactBound>{whole, whole, whole}, +sums);
  return taken;
}

template <class Op, class Finished>
ONEFOLD_INLINE void put_exact(Slot<Op> slot, const Finished& finished) {
  if constexpr (Op::kYields != Yields::rounded) {
    if (slot.is_integer()) {
      int128 value = 0;
      return finished.to_integer(value) ? slot.put_integer(value) : slot.out.faults->overflow.report(slot.at);
    }
  }
  slot.put_float(round_to(format_of(slot.out.query.rounded_type), unrounded(finished)));
}

}  // namespace onefold::detail
