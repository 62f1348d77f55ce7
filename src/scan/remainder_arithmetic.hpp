// The functions of a Remainder.
#pragma once

#include "onefold/exact/spilling_sum.hpp"
#include "reduce/moments.hpp"
#include "scan/remainder.hpp"

#ifdef __CUDACC__
#include "onefold/exact/warp.cuh"
#endif

namespace onefold::detail {

// Below this a digit of `Sum` may have bits that no double has.
template <class Sum>
inline constexpr int kLeastMoved = std::is_same_v<Sum, ValueSum> ? ValueSum::kLowestExponent : -1056;

ONEFOLD_INLINE double weighted_digit(double digit, int exponent) {
  const auto half = power_of_two<double>(exponent / 2);
  return digit * half * half;
}

// What finds no room in `count` Estimates goes back to `sum`, and is noted as lost in the first.
template <class Sum>
ONEFOLD_INLINE void hand_over(double term, Sum& sum, Estimate* held, int count) {
  for (int part = 0; part < count; ++part) term = held[part].take(term);
  if (term == 0) return;
  // With parts of one sign, so that the bound still holds once the lower ones have moved on.
  const Decoded<double> rest(term);
  DigitParts(rest.magnitude, rest.exponent - Sum::kLowestExponent, rest.negative)
      .add_to(+sum.digits, UnsharedAdd{});
  held[0].lost += absolute(term);
}

// Moves the digits of `sum` to `count` Estimates from the top down, until the rest is below `negligible`
// times the first. Wide data has digits all over, and mostly needs a few.
template <class Sum>
ONEFOLD_INLINE void move_significant(Sum& sum, Estimate* held, int count, double negligible) {
  double lost = 0;
  for (int part = 0; part < count; ++part) {
    lost += held[part].lost;
    held[part].lost = 0;
  }
  // No term was greater than `lost`, and a term reaches three digits.
  int k = Sum::kDigitCount - 1;
  if (is_finite(lost)) k = lesser(k, ((Decoded<double>(lost).exponent + 52 - Sum::kLowestExponent) / 32) + 2);
  ONEFOLD_ROLLED
  for (;; --k) {
    while (k >= 0 && sum.digits[k] == 0) --k;
    if (k < 0) return;
    const int exponent = Sum::kLowestExponent + (32 * k);
    const double rest =
        exponent < kLeastMoved<Sum> ? kLeastNormal : weighted_digit(0x1p63, lesser(exponent, 992));
    const Halves digit = halves_of(sum.digits[k]);
    if (exponent < kLeastMoved<Sum> || exponent > 960 || (exponent == 960 && absolute(digit.high) > 0x1p32) ||
        rest < negligible * absolute(held[0].high)) {
      held[0].lost += rest;
      return;
    }
    sum.digits[k] = 0;
    hand_over(weighted_digit(digit.high, exponent), sum, held, count);
    hand_over(weighted_digit(digit.low, exponent), sum, held, count);
    held[0] = normalized(held[0]);
  }
}

// Moves as much of `sum` as fits to `count` Estimates that are 0, and notes the rest as lost in the first.
template <class Sum>
ONEFOLD_INLINE void move_leading(Sum& sum, Estimate* held, int count) {
  // With digits of either sign, none cancels another.
  ONEFOLD_ROLLED
  for (int k = 0; k < Sum::kDigitCount - 1; ++k) {
    const int64_t carried = (sum.digits[k] + (int64_t{1} << 31)) >> 32;
    sum.digits[k] -= carried << 32;
    sum.digits[k + 1] += carried;
  }
  ONEFOLD_ROLLED
  for (int k = Sum::kDigitCount - 1; k >= 0; --k) {
    if (sum.digits[k] == 0) continue;
    const int exponent = Sum::kLowestExponent + (32 * k);
    if (exponent < kLeastMoved<Sum> || exponent > 960) {
      held[0].lost += exponent < 0 ? kLeastNormal : infinity<double>();
      continue;
    }
    const double term = weighted_digit(static_cast<double>(sum.digits[k]), exponent);
    sum.digits[k] = 0;
    hand_over(term, sum, held, count);
  }
}

// Calls `use(finished)` with the statistic's finish of the sums.
template <bool kSquares, class Counts, class N, class Use>
ONEFOLD_INLINE auto finish_running(Statistic statistic, const Counts& given, const N& values,
                                   const N& squares, Use use) {
  if constexpr (kSquares) {
    const auto variance = Variance::finish(given, values, squares);
    return use(statistic == kStd ? StandardDeviation::of_variance(variance) : variance);
  } else {
    return statistic == kMean ? use(Mean::finish(given, values)) : use(Sum::finish(given, values));
  }
}

template <bool kSingle>
ONEFOLD_INLINE double rounded_value(uint64_t bits) {
  return value_of(kSingle ? DType::float32 : DType::float64, bits).high;
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART void Remainder<kSingle, kSquares>::use() {
  if (is_used_) return;
  ONEFOLD_ROLLED
  for (int k = 0; k < kWords - 2; ++k) reinterpret_cast<int64_t*>(&digits_)[k] = 0;
  infinities_[0] = 0;
  infinities_[1] = 0;
  is_used_ = true;
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART void Remainder<kSingle, kSquares>::spill(int part, double term) {
  if (!is_used_) use();
  const Decoded<double> decoded(term);
  const auto add = [](int64_t& digit, int64_t more) {
#ifdef __CUDA_ARCH__
    // A thread need not wait for an atomic addition, as it must for a load.
    if (!kIsSmall) return add_to_global(digit, more);
#endif
    digit += more;
  };
  if (part == 0) return digits_.values.add(decoded.significand(), decoded.exponent, add);
  if constexpr (kSquares) digits_.squares.add(decoded.significand(), decoded.exponent, add);
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART void Remainder<kSingle, kSquares>::add_held(Digits& digits, Held held) {
  ONEFOLD_UNROLL
  for (int part = 0; part < kParts; ++part) {
    const auto add_to = [&](auto& sum) {
      deposit(sum, held.of[part].high, UnsharedAdd{});
      deposit(sum, held.of[part].low, UnsharedAdd{});
    };
    if (part == 0) {
      add_to(digits.values);
    } else if constexpr (kSquares) {
      add_to(digits.squares);
    }
  }
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART auto Remainder<kSingle, kSquares>::add_unusual(Held held, const ScanJob& job, Offsets start,
                                                             int64_t step, double cell, int sign) -> Held {
  use();
  const Lines& lines = job.lines;
  if (is_float(lines.type) && !is_finite(cell)) {
    infinities_[has_sign(cell) ? 1 : 0] += sign;
  } else if constexpr (!kSingle) {
    Halves value{cell};
    if (!is_float(lines.type))
      value = value_of(lines.type, load_bits(lines.type, lines.data, lines.reduced.at(step, start).input));
    deposit(digits_.values, sign * value.high, UnsharedAdd{});
    deposit(digits_.values, sign * value.low, UnsharedAdd{});
    const double size = absolute(value.high) + absolute(value.low);
    held.of[0].lost += size;
    if constexpr (kSquares) {
      for_each_product(lines.type, value, value, [&](double a, double b) {
        if (a != 0 && b != 0)
          split_product(sign * a, b,
                        [&](int64_t part, int exponent) { digits_.squares.add(part, exponent); });
      });
      held.of[1].lost += (size * size) + kLeastNormal;
    }
  }
  return held;
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART auto Remainder<kSingle, kSquares>::settled(Held held) -> Held {
  use();
  add_held(digits_, held);
  held = {};
  move_leading(digits_.values, held.of, 1);
  if constexpr (kSquares) move_leading(digits_.squares, held.of + 1, kParts - 1);
  return held;
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART auto Remainder<kSingle, kSquares>::refined(Held held, const ScanJob& job, double count)
    -> Refined {
  // What was lost may have left the window since, and then only slows the next steps.
  if (is_used_) {
    constexpr double kNegligible = kSingle ? 0x1p-50 : 0x1p-80;
    move_significant(digits_.values, held.of, 1, kNegligible);
    if constexpr (kSquares) move_significant(digits_.squares, held.of + 1, kParts - 1, kNegligible);
  }
  ONEFOLD_ROLLED
  for (int turn = 0; turn < 2; ++turn) {
    if (turn == 1) held = settled(held);
    uint64_t bits = 0;
    const bool is_certain = finish_running<kSquares>(
        job.statistic, given_estimates(count, job.ddof), held.of[0], held.squares(),
        [&](const auto& finished) {
          return round_if_certain(job.lines.second_type, as_quotient(finished).value, bits);
        });
    if (is_certain) return {held, rounded_value<kSingle>(bits)};
  }
  return {held, quiet_nan<double>()};
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART double Remainder<kSingle, kSquares>::finish_exactly(Held held, const ScanJob& job, double count,
                                                                  Room& room) {
  note(job.paths, Path::exact);
  Digits& copy = room.copy;
  ONEFOLD_ROLLED
  for (int k = 0; k < kWords - 2; ++k)
    reinterpret_cast<int64_t*>(&copy)[k] = reinterpret_cast<int64_t*>(&digits_)[k];
  add_held(copy, held);
  DigitArena arena{room.digits};
  const Exact values = Exact::of(copy.values, copy.values.used(), &arena);
  Exact squares;
  if constexpr (kSquares) squares = Exact::of(copy.squares, copy.squares.used(), &arena);
  return finish_running<kSquares>(
      job.statistic, given_exactly(static_cast<int64_t>(count), job.ddof, &arena), values, squares,
      [&](const auto& finished) {
        return rounded_value<kSingle>(round_to(format_of(job.lines.second_type), unrounded(finished)));
      });
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART void Remainder<kSingle, kSquares>::put_words(Held held, const ScanJob& job, Run run,
                                                           int first_word) {
  use();
  add_held(digits_, held);
  digits_.values.carry();
  if constexpr (kSquares) digits_.squares.carry();
  ONEFOLD_ROLLED
  for (int k = 0; k < kWords; ++k) {
    job.word(first_word + k, run.line, run.piece) =
        k < 2 ? infinities_[k] : reinterpret_cast<int64_t*>(&digits_)[k - 2];
  }
}

template <bool kSingle, bool kSquares>
ONEFOLD_APART auto Remainder<kSingle, kSquares>::start(const ScanJob& job, Run run, int first_word,
                                                       int64_t piece) -> Held {
  for (int k = 0; k < kWords; ++k)
    (k < 2 ? infinities_[k] : reinterpret_cast<int64_t*>(&digits_)[k - 2]) =
        job.since(piece, first_word + k, run);
  is_used_ = true;
  return settled({});
}

}  // namespace onefold::detail
