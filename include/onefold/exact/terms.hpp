// What a reduction sums. A term is a function `of(x, y)` of an element and of the one beside it, such as its
// weight, written with `*`, `absolute` and `sign`. It is run on four kinds of number:
//
//   Exactly<V>   for an Estimate of the sum       Factor     for the exact sum
//   double       where x or y is not finite       TermBound  for the digits that the exact sum needs
#pragma once

#include "onefold/exact/digits.hpp"
#include "onefold/exact/estimate_arithmetic.hpp"

namespace onefold::detail {

// NaN is not 0, and counts as positive.
ONEFOLD_INLINE double sign(double value) { return value == 0 ? 0 : (value < 0 ? -1 : 1); }

// -1, 0 or 1, so that a double holds any sum of them.
template <class V>
struct Unit : Exactly<V> {};

template <class V>
ONEFOLD_INLINE Unit<V> sign(Exactly<V> x) {
  using L = LanesOf<V>;
  return {{x.value == 0 ? V{} : (x.value < 0 ? L::all(-1) : L::all(1))}};
}

template <class V>
ONEFOLD_INLINE Exactly<V> absolute(Exactly<V> x) {
  return {absolute(x.value)};
}

template <class V>
ONEFOLD_INLINE Unit<V> absolute(Unit<V> x) {
  return {{absolute(x.value)}};
}

template <class V>
ONEFOLD_INLINE void add_term(Estimated<V>& sum, const Estimated<V>& term) {
  sum.merge(term);
}

template <class V>
ONEFOLD_INLINE void add_term(Estimated<V>& sum, Exactly<V> term) {
  sum.add(term.value);
}

template <class V>
ONEFOLD_INLINE void add_term(Estimated<V>& sum, Unit<V> term) {
  sum.high += term.value;
}

// A product of kWords elements: +-words * 2^exponent, the least word first.
template <int kWords>
struct Factor {
  uint64_t words[kWords];
  int exponent;
  bool negative;

  // To digits of which the first has the weight 2^lowest. Each gets less than 2^32 at most twice.
  template <class Digits, class Add>
  ONEFOLD_INLINE void add_to(Digits digits, int lowest, Add add_digit) const {
    ONEFOLD_UNROLL
    for (int k = 0; k < kWords; ++k) {
      if (words[k] != 0)
        DigitParts(words[k], exponent + (64 * k) - lowest, negative).add_to(digits, add_digit);
    }
  }
};

template <int kFirst, int kSecond>
ONEFOLD_INLINE Factor<kFirst + kSecond> operator*(const Factor<kFirst>& a, const Factor<kSecond>& b) {
  Factor<kFirst + kSecond> product{{}, a.exponent + b.exponent, a.negative != b.negative};
  ONEFOLD_UNROLL
  for (int j = 0; j < kSecond; ++j) {
    uint128 carried = 0;
    ONEFOLD_UNROLL
    for (int i = 0; i < kFirst; ++i, carried >>= 64) {
      carried += (uint128{a.words[i]} * b.words[j]) + product.words[i + j];
      product.words[i + j] = static_cast<uint64_t>(carried);
    }
    product.words[kFirst + j] = static_cast<uint64_t>(carried);
  }
  return product;
}

ONEFOLD_INLINE Factor<1> sign(Factor<1> x) { return {{x.words[0] != 0 ? 1U : 0U}, 0, x.negative}; }
ONEFOLD_INLINE Factor<1> absolute(Factor<1> x) { return {{x.words[0]}, x.exponent, false}; }

// A Factor other than 0 has an exponent of at least `lowest`, and is below 2^top.
struct TermBound {
  int lowest;
  int top;

  ONEFOLD_INLINE static constexpr TermBound of(DType type, ExponentSpan span) {
    return {span.lowest,
            span.highest + (is_float(type) ? format_of(type).fraction_bits + 1 : 8 * size_of(type))};
  }

  // The digits of a sum of 2^63 such terms. Digit k has the weight 2^(32 k), and the last takes only carries.
  ONEFOLD_INLINE constexpr int first_digit() const { return lowest >> 5; }
  ONEFOLD_INLINE constexpr int digit_count() const { return ((top + 31) >> 5) + 3 - first_digit(); }
};

ONEFOLD_INLINE constexpr TermBound operator*(TermBound a, TermBound b) {
  return {a.lowest + b.lowest, a.top + b.top};
}
ONEFOLD_INLINE constexpr TermBound sign(TermBound /*x*/) { return {0, 1}; }
ONEFOLD_INLINE constexpr TermBound absolute(TermBound x) { return x; }

// x^kPower.
template <int kPower>
struct Power {
  static constexpr int kOperands = 1;

  template <class N>
  ONEFOLD_INLINE static constexpr auto of(N x, N y) {
    if constexpr (kPower == 1) {
      return x;
    } else {
      return Power<kPower - 1>::of(x, y) * x;
    }
  }
};

// y x^kPower.
template <int kPower>
struct WeightedPower {
  static constexpr int kOperands = 2;

  template <class N>
  ONEFOLD_INLINE static constexpr auto of(N x, N y) {
    if constexpr (kPower == 0) {
      return y;
    } else {
      return WeightedPower<kPower - 1>::of(x, y) * x;
    }
  }
};

// Kernels are compiled for each such list, and serve every reduction that has it.
template <class... Terms>
struct TermList {
  static constexpr int kCount = sizeof...(Terms);
  static constexpr int kOperands = (... || (Terms::kOperands == 2)) ? 2 : 1;

  // Calls `use(k, term)` for each.
  template <class N, class Use>
  ONEFOLD_INLINE static constexpr void evaluate(N x, [[maybe_unused]] N y, Use use) {
    int k = 0;
    (use(k++, Terms::of(x, y)), ...);
  }
};

}  // namespace onefold::detail
