// A bin's density: its count or weight over the total times its width, all exact, and rounded once.
#pragma once

#include "onefold/exact/any_element.hpp"
#include "reduce/exact_of.hpp"
#include "reduce/group_sums.hpp"

namespace onefold::detail {

struct Densities {
  // Of a sum, with two more for carries; and of a width, which may span all of float64.
  static constexpr int kMostDigits = ValueSum::kDigitCount;
  static constexpr int kMostWords = GroupSums::kCounters + kMostDigits;

  // Two sums, two edges, the width, its product with the total, and the long division by that.
  struct Room {
    int64_t digits[(2 * kMostDigits) + (2 * kScaledDigits) + kMostDigits + (2 * kMostDigits) +
                   (2 * kMostDigits) + LeadingDigits::kCount];
  };

  GroupSums bins;
  const double* edges;
  bool skip_nan;
  double* result;
  int64_t* total = nullptr;  // each of the words(), summed over the bins

  ONEFOLD_INLINE static GroupSums of_counts(const int64_t* counts, int64_t bins) {
    return {counts, bins, 1, 1, 0, 1};
  }

  ONEFOLD_INLINE int words() const { return bins.counters + bins.digits; }

  ONEFOLD_INLINE void put(int64_t bin, Room& room) const { store_bits(8, result, bin, bits_for(bin, room)); }

 private:
  // NaN where the total is 0 or not finite, or the bin has no width.
  ONEFOLD_COLD uint64_t bits_for(int64_t bin, Room& room) const {
    const FloatFormat format = format_of(DType::float64);
    for (int k = skip_nan ? 1 : 0; k < bins.counters; ++k) {
      if (total[k] != 0) return format.nan();
    }
    DigitArena arena{room.digits};
    const Exact whole = sum_of({total, 1, 0, 1, bins.counters, bins.digits}, 0, arena);
    if (whole.count == 0 || edges[bin] == edges[bin + 1]) return format.nan();
    const Exact part = sum_of(bins, bin, arena);
    const Scaled low(DType::float64, bit_cast<uint64_t>(edges[bin]));
    const Scaled high(DType::float64, bit_cast<uint64_t>(edges[bin + 1]));
    if (part.count == 0 || !low.finite || !high.finite) return 0;
    const Exact start = exact_of(low.magnitude, low.exponent, low.negative, &arena);
    const Exact end = exact_of(high.magnitude, high.exponent, high.negative, &arena);
    return round_to(format, ratio(part, whole * (end - start)));
  }

  ONEFOLD_INLINE static Exact sum_of(const GroupSums& sums, int64_t group, DigitArena& arena) {
    const int count = sums.digits + 2;
    int64_t* digits = arena.take(count);
    for (int k = 0; k < count; ++k) digits[k] = k < sums.digits ? sums.word(group, sums.counters + k) : 0;
    return Exact::of_digits(digits, count, 0, &arena);
  }
};

}  // namespace onefold::detail
