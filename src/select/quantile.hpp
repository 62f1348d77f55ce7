// The arithmetic of a quantile: the digits that find a rank, and the interpolation.
#pragma once

#include "onefold/exact/exact.hpp"
#include "onefold/exact/spilling_sum.hpp"
#include "select/position.hpp"
#include "select/sort_key.hpp"

namespace onefold::detail {

// Two neighbours in sorted order, as keys.
struct Bracket {
  uint64_t below = 0;
  uint64_t above = 0;
  double fraction = 0;
  bool defined = false;  // there are elements, and no NaN that counts

  // False where round_exactly() must follow.
  ONEFOLD_INLINE bool round(DType type, DType rounded, uint64_t& bits) const {
    bits = format_of(rounded).nan();
    if (!defined) return true;
    const Halves a = value_of(type, bits_of_sort_key(type, below));
    const Halves b = fraction == 0 ? a : value_of(type, bits_of_sort_key(type, above));
    const bool alone = fraction == 0 || below == above;
    if (is_wide_integer(type) && alone) {
      bits = nearest_bits(rounded, a.high, a.low);
    } else if (alone || !is_finite(a.high) || !is_finite(b.high)) {
      const double value = alone ? a.high : a.high + b.high;
      if (is_nan(value)) return true;
      bits = rounded == DType::float64 ? bit_cast<uint64_t>(value)
                                       : bit_cast<uint32_t>(static_cast<float>(value));
    } else {
      Estimate sum;
      for_each_term(type, [&](double x, double y) { add_product(sum, x, y); });
      return round_if_certain(rounded, sum, bits);
    }
    return true;
  }

  // `sums` is zero, and is used up.
  ONEFOLD_COLD uint64_t round_exactly(DType type, DType rounded, Sums& sums) const {
    for_each_term(type, [&](double x, double y) { deposit_product(sums, x, y, UnsharedAdd{}); });
    return round_to(format_of(rounded), unrounded(Exact::of(sums.squares, sums.squares.used())));
  }

 private:
  // a - t a + t b, since neither b - a nor 1 - t need be a double.
  template <class Use>
  ONEFOLD_INLINE void for_each_term(DType type, Use use) const {
    ONEFOLD_ROLLED
    for (int term = 0; term < 3; ++term) {
      const Halves value = value_of(type, bits_of_sort_key(type, term == 2 ? above : below));
      const double weight = term == 0 ? 1 : (term == 1 ? -fraction : fraction);
      use(value.high, weight);
      if (is_wide_integer(type)) use(value.low, weight);
    }
  }
};

// One pass of a radix selection: among the keys that start with a known prefix, the next digit.
struct Digit {
  int shift;
  int bits;

  // The first digit of `type` is Digit::before(type).next(most_bits).
  ONEFOLD_INLINE static Digit before(DType type) { return {8 * size_of(type), 0}; }

  ONEFOLD_INLINE Digit next(int most_bits) const {
    const int taken = lesser(shift, most_bits);
    return {shift - taken, taken};
  }

  ONEFOLD_INLINE bool is_last() const { return shift == 0; }
  ONEFOLD_INLINE int values() const { return 1 << bits; }

  template <class Key>
  ONEFOLD_INLINE Key prefix_of(Key key) const {
    return key >> shift >> bits;
  }

  template <class Key>
  ONEFOLD_INLINE int of(Key key) const {
    return static_cast<int>(key >> shift) & (values() - 1);
  }
};

// The quantiles `q` of each line; those of q[k] start at element k * (number of lines) of `result`.
struct QuantileOutputs {
  const double* q;
  int64_t q_count;
  QuantileMethod method;
  bool skip_nan;
  DType rounded_type;
  void* result;
};

}  // namespace onefold::detail
