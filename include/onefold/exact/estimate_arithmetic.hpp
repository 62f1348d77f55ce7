// The operations of exact.hpp on Estimates, each with a bound on its error, so that one formula serves both.
// Where no step loses anything `lost` stays 0, and ties and exact zeros are decided too.
#pragma once

#include "onefold/exact/estimate.hpp"

namespace onefold::detail {

// Covers whatever a bound's own arithmetic loses by underflow.
inline constexpr double kLeastNormal = 0x1p-1022;

// A double that has no error.
template <class V>
struct Exactly {
  V value;
};

// A whole number of at most 53 bits.
template <class V>
struct Whole : Exactly<V> {};

// It may be by 0, and then has no value.
template <class V>
struct Quotient {
  Estimated<V> value;
  decltype(V{} < V{}) undefined = {};
};

template <class V>
ONEFOLD_INLINE V scaled_loss(V lost, V factor) {
  return lost == 0 ? lost : (lost * absolute(factor)) + kLeastNormal;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator-(Estimated<V> value) {
  return {-value.high, -value.low, value.lost};
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator+(Estimated<V> a, const Estimated<V>& b) {
  a.merge(b);
  return a;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator-(const Estimated<V>& a, const Estimated<V>& b) {
  return a + -b;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator-(Estimated<V> a, Exactly<V> b) {
  a.add(-b.value);
  return a;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator-(Exactly<V> a, const Estimated<V>& b) {
  return -(b - a);
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator*(Exactly<V> a, Exactly<V> b) {
  using L = LanesOf<V>;
  const V product = a.value * b.value;
  const auto underflows = absolute(product) < kSafeLeast && a.value != 0 && b.value != 0;
  return {product, L::fma(a.value, b.value, -product), underflows ? L::all(kSafeLeast) : V{}};
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator*(const Estimated<V>& a, Exactly<V> b) {
  Estimated<V> product = Exactly<V>{a.high} * b;
  const Estimated<V> tail = Exactly<V>{a.low} * b;
  const V dropped = absolute(add_with_error(product.low, tail.high)) + absolute(tail.low);
  product.lost += dropped + tail.lost + scaled_loss(a.lost, b.value);
  return product;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator*(Exactly<V> a, const Estimated<V>& b) {
  return b * a;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator*(Estimated<V> a, Estimated<V> b) {
  a = normalized(a);
  b = normalized(b);
  Estimated<V> product = a * Exactly<V>{b.high};
  if (LanesOf<V>::any(b.low != 0)) {
    add_product(product, a.high, b.low);
    add_product(product, a.low, b.low);
  }
  product.lost += scaled_loss(b.lost, absolute(a.high) + (2 * a.lost));
  return product;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator*(int factor, Exactly<V> value) {
  return Exactly<V>{LanesOf<V>::all(factor)} * value;
}

template <class V>
ONEFOLD_INLINE Estimated<V> operator*(int factor, const Estimated<V>& value) {
  return Exactly<V>{LanesOf<V>::all(factor)} * value;
}

// By a count. Both remainders are then exact at any size, and a tie stays a tie.
template <class V>
ONEFOLD_INLINE Quotient<V> ratio(Estimated<V> a, Whole<V> b) {
  using L = LanesOf<V>;
  a = normalized(a);
  const V count = b.value;
  const V high = a.high / count;
  V rest = L::fma(-high, count, a.high);
  V lost = a.lost + absolute(add_with_error(rest, a.low));
  const V low = rest / count;
  lost += absolute(L::fma(-low, count, rest));
  return {{high, low, lost == 0 ? lost : (lost / absolute(count)) + kLeastNormal}, count == 0};
}

// a / b = high + low + (a - high b - low b) / b. `lost` first bounds that remainder, part by part.
template <class V>
ONEFOLD_INLINE Quotient<V> ratio(Estimated<V> a, Estimated<V> b) {
  using L = LanesOf<V>;
  a = normalized(a);
  b = normalized(b);
  const V inverse = 1 / b.high;
  const V high = a.high / b.high;
  V rest = L::fma(-high, b.high, a.high);
  V lost = a.lost + absolute(add_with_error(rest, a.low));
  const V cross = high * b.low;
  lost += absolute(add_with_error(rest, -cross)) + (absolute(cross) * 0x1p-53);
  const V low = rest / b.high;
  lost += absolute(L::fma(-low, b.high, rest)) + absolute(low * b.low) +
          ((absolute(high) + absolute(low)) * b.lost);

  // A remainder is exact unless it underflows.
  const auto is_small = absolute(rest) < kSafeLeast || absolute(low) < kSafeLeast;
  const auto is_inexact = lost != 0 || (rest != 0 && is_small) || (high != 0 && (b.low != 0 || b.lost != 0));
  lost = is_inexact ? ((lost + kLeastNormal) * absolute(inverse)) + kLeastNormal : lost;
  const auto is_safe = a.high == 0 || (absolute(a.high) > kSafeLeast && absolute(high) > kSafeLeast);
  const auto has_divisor =
      absolute(b.high) > (0x1p20 * b.lost) + kSafeLeast && absolute(b.high) < kSafeGreatest;
  return {{high, low, is_safe && has_divisor ? lost : L::all(infinity<double>())},
          b.high == 0 && b.lost == 0};
}

// Of a value that is not negative: one Newton step, which is good to 2^-102.
template <class V>
ONEFOLD_INLINE Estimated<V> root(Estimated<V> value) {
  using L = LanesOf<V>;
  value = normalized(value);
  const auto usable = value.high > kSafeLeast && value.high > 8 * value.lost;
  const V high = L::sqrt(usable ? value.high : L::all(1));
  const V rest = L::fma(-high, high, value.high) + value.low;
  const V inverse = 1 / high;
  const V lost = (value.lost * inverse) + (rest == 0 ? V{} : high * 0x1p-100);
  const V unknown = value.high == 0 && value.lost == 0 ? V{} : L::all(infinity<double>());
  return {usable ? high : V{}, usable ? 0.5 * rest * inverse : V{}, usable ? lost : unknown};
}

template <class V>
ONEFOLD_INLINE Quotient<V> root(const Quotient<V>& quotient) {
  return {root(quotient.value), quotient.undefined};
}

// Where the sign is not certain it stays as it is, and is no divisor.
template <class V>
ONEFOLD_INLINE Estimated<V> positive(const Estimated<V>& value) {
  const auto is_not = value.high + value.low <= -4 * value.lost && value.lost < kSafeGreatest;
  return {is_not ? V{} : value.high, is_not ? V{} : value.low, is_not ? V{} : value.lost};
}

// Where the model's sign is not certain, neither is the result.
template <class V>
ONEFOLD_INLINE Quotient<V> with_sign_of(const Estimated<V>& model, const Quotient<V>& size) {
  const V sum = model.high + model.low;
  const auto [high, low, lost] = size.value;
  const V doubt = absolute(sum) >= 4 * model.lost ? lost : lost + absolute(high) + absolute(low);
  return {{sum < 0 ? -high : high, sum < 0 ? -low : low, doubt}, size.undefined};
}

template <class V>
ONEFOLD_INLINE Quotient<V> as_quotient(const Estimated<V>& value) {
  return {value};
}

template <class V>
ONEFOLD_INLINE Quotient<V> as_quotient(const Quotient<V>& quotient) {
  return quotient;
}

// The same operations on plain doubles, for sums that are not finite.
ONEFOLD_INLINE double ratio(double a, double b) { return b == 0 ? quiet_nan<double>() : a / b; }
ONEFOLD_INLINE double root(double value) { return __builtin_sqrt(value); }
ONEFOLD_INLINE double positive(double value) { return value < 0 ? 0 : value; }
ONEFOLD_INLINE double with_sign_of(double model, double size) { return model < 0 ? -size : size; }

}  // namespace onefold::detail
