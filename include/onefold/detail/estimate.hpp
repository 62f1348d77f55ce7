// A sum in two doubles that knows how much it has lost. It is for results too many to have a long
// accumulator each: where it cannot prove a rounding, the caller redoes that result exactly.
#pragma once

#include "onefold/detail/element.hpp"

namespace onefold::detail {

// Between these magnitudes the error of a product is a double, and 2^63 terms cannot overflow.
inline constexpr double kSafeLeast = 0x1p-900;
inline constexpr double kSafeGreatest = 0x1p900;

// Here and below, V is double or a vector of them.
template <class V>
ONEFOLD_INLINE V absolute(V value) {
  if constexpr (std::is_same_v<V, double>) {
    return __builtin_fabs(value);
  } else {
    using Bits = decltype(value < V{});
    return bit_cast<V>(bit_cast<Bits>(value) & INT64_MAX);
  }
}

// Rounds `sum + term` into `sum`, and returns the error.
template <class V>
ONEFOLD_INLINE V add_with_error(V& sum, V term) {
  const V before = sum;
  sum = before + term;
  const V taken = sum - before;
  return (before - (sum - taken)) + (term - taken);
}

// The value is within 2 * lost of high + low; the 2 covers the roundings of `lost` itself. After an overflow
// or a term that is not finite, `lost` is not finite.
template <class V>
struct Estimated {
  V high = {};
  V low = {};
  V lost = {};

  // Returns the part of the term that found no room.
  ONEFOLD_INLINE V take(V term) { return add_with_error(low, add_with_error(high, term)); }

  ONEFOLD_INLINE void add(V term) { lost += absolute(take(term)); }

  ONEFOLD_INLINE void merge(const Estimated& other) {
    add(other.high);
    lost += other.lost + absolute(add_with_error(low, other.low));
  }
};

using Estimate = Estimated<double>;

ONEFOLD_INLINE void add_product(Estimate& sum, double a, double b) {
  const double product = a * b;
  sum.add(product);
  sum.lost += absolute(add_with_error(sum.low, __builtin_fma(a, b, -product)));
  if (absolute(product) < kSafeLeast && a != 0 && b != 0) sum.lost += kSafeLeast;
}

// The same value, with `high` the nearest double to high + low.
ONEFOLD_INLINE Estimate normalized(Estimate value) {
  value.low = add_with_error(value.high, value.low);
  return value;
}

// `count` is a whole number in [1, 2^53], so both remainders are exact, and a tie stays a tie.
ONEFOLD_INLINE Estimate quotient(Estimate value, double count) {
  value = normalized(value);
  const double high = value.high / count;
  double rest = __builtin_fma(-high, count, value.high);
  double lost = value.lost + absolute(add_with_error(rest, value.low));
  const double low = rest / count;
  lost += absolute(__builtin_fma(-low, count, rest));
  return {high, low, lost == 0 ? 0 : (lost / count) + 0x1p-1022};
}

// Of a value that is not negative: one Newton step, which is good to 2^-102.
ONEFOLD_INLINE Estimate root(Estimate value) {
  value = normalized(value);
  if (value.high == 0 && value.lost == 0) return {};
  if (!(value.high > kSafeLeast && value.high > 8 * value.lost)) return {0, 0, kSafeGreatest};
  const double high = __builtin_sqrt(value.high);
  const double rest = __builtin_fma(-high, high, value.high) + value.low;
  const double inverse = 1 / high;
  return {high, 0.5 * rest * inverse, (value.lost * inverse) + (rest == 0 ? 0 : high * 0x1p-100)};
}

// The bits of the float32 or float64 nearest to high + low.
ONEFOLD_INLINE uint64_t nearest_bits(DType type, double high, double low) {
  const double error = add_with_error(high, low);
  auto bits = bit_cast<uint64_t>(high);
  if (type == DType::float64) return bits;
  // Rounded to odd, so that the second rounding is as good as the only one.
  const uint64_t inexact = error != 0 ? 1 : 0;
  bits = (bits - (inexact & ((bits ^ bit_cast<uint64_t>(error)) >> 63))) | inexact;
  return bit_cast<uint32_t>(static_cast<float>(bit_cast<double>(bits)));
}

// True, with the bits of the nearest float32 or float64, if all that `value` allows rounds alike.
ONEFOLD_INLINE bool round_if_certain(DType type, Estimate value, uint64_t& bits) {
  if (!(absolute(value.high) + absolute(value.low) + value.lost < 0x1p1020)) return false;
  const double margin = value.lost == 0 ? 0 : (4 * value.lost) + (absolute(value.low) * 0x1p-50);
  bits = nearest_bits(type, value.high, value.low + margin);
  return margin == 0 || bits == nearest_bits(type, value.high, value.low - margin);
}

}  // namespace onefold::detail
