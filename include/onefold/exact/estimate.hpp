// A sum in two doubles that knows how much it has lost. It is for results too many to have a long
// accumulator each: where it cannot prove a rounding, the caller redoes that result exactly.
#pragma once

#include "onefold/exact/any_element.hpp"
#include "onefold/exact/lanes.hpp"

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

// The Lanes of V. The SIMD code names those of its vectors, and what follows then takes several estimates at
// once.
template <class V>
struct LanesFor {
  using Type = ScalarLanes<V>;
};

template <class V>
using LanesOf = typename LanesFor<V>::Type;

template <class V>
ONEFOLD_INLINE void add_product(Estimated<V>& sum, V a, V b) {
  const V product = a * b;
  sum.add(product);
  sum.lost += absolute(add_with_error(sum.low, LanesOf<V>::fma(a, b, -product)));
  sum.lost = absolute(product) < kSafeLeast && a != 0 && b != 0 ? sum.lost + kSafeLeast : sum.lost;
}

// The same value, with `high` the nearest double to high + low.
template <class V>
ONEFOLD_INLINE Estimated<V> normalized(Estimated<V> value) {
  value.low = add_with_error(value.high, value.low);
  return value;
}

// Of a double that is a whole number below 2^127.
ONEFOLD_INLINE int128 whole_of(double value) {
  if (absolute(value) < 0x1p63) return static_cast<int64_t>(value);
  const Decoded<double> decoded(value);
  return int128{decoded.significand()} << decoded.exponent;
}

// Of `count` digits of radix 2^32, the first of weight 2^lowest. Unknown where they leave the safe range.
template <class Digits>
ONEFOLD_INLINE Estimate estimate_of_digits(Digits digits, int count, int lowest) {
  Estimate sum;
  for (int k = count - 1; k >= 0; --k) {
    if (digits[k] == 0) continue;
    const int exponent = lowest + (32 * k);
    if (exponent < -1000 || exponent > 900) return {0, 0, 0x1p1023};
    const Halves digit = halves_of(digits[k]);
    sum.add(digit.high * power_of_two<double>(exponent));
    sum.add(digit.low * power_of_two<double>(exponent));
  }
  return sum;
}

// A double that rounds to `type`, float32 or float64, as high + low does.
template <class V>
ONEFOLD_INLINE V rounding_alike(DType type, V high, V low) {
  using Bits = typename LanesOf<V>::Bits;
  const auto error = add_with_error(high, low);
  if (type == DType::float64) return high;
  // Rounded to odd, so that the second rounding is as good as the only one.
  const auto bits = bit_cast<Bits>(high);
  const Bits odd = (bits - ((bits ^ bit_cast<Bits>(error)) >> 63)) | 1;
  return error != 0 ? bit_cast<V>(odd) : high;
}

// The bits of the float32 or float64 nearest to high + low.
ONEFOLD_INLINE uint64_t nearest_bits(DType type, double high, double low) {
  const double value = rounding_alike(type, high, low);
  return type == DType::float64 ? bit_cast<uint64_t>(value) : bit_cast<uint32_t>(static_cast<float>(value));
}

// Whether `value` is finite, and far enough from overflow for margin_of().
template <class V>
ONEFOLD_INLINE auto is_in_range(const Estimated<V>& value) {
  return absolute(value.high) + absolute(value.low) + value.lost < 0x1p1020;
}

// The value lies between high + (low - margin) and high + (low + margin), each inner sum rounded.
template <class V>
ONEFOLD_INLINE V margin_of(const Estimated<V>& value) {
  return value.lost == 0 ? value.lost : (4 * value.lost) + (absolute(value.low) * 0x1p-50);
}

// True, with the bits of the nearest float32 or float64, if all that `value` allows rounds alike.
ONEFOLD_INLINE bool round_if_certain(DType type, Estimate value, uint64_t& bits) {
  if (!is_in_range(value)) return false;
  const double margin = margin_of(value);
  bits = nearest_bits(type, value.high, value.low + margin);
  return margin == 0 || bits == nearest_bits(type, value.high, value.low - margin);
}

}  // namespace onefold::detail
