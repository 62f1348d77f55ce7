// The recheck of one entry: its products summed in three doubles, about 150 bits, with a bound on the rest.
#pragma once

#include "onefold/exact/estimate_arithmetic.hpp"

namespace onefold::detail {

// Additions to `high` and `middle` hand their errors down. Any other operation errs by at most 2^-53 of its
// result, and `rounded` is the sum of those magnitudes. So it stays 0 where two doubles hold the sum.
template <class V>
struct ProductSum {
  V high = {};  // by itself, the plain sum
  V middle = {};
  V low = {};
  V rounded = {};

  ONEFOLD_INLINE void add(V term) { add_small(add_with_error(high, term)); }

  ONEFOLD_INLINE void add_product(V a, V b) {
    const V product = a * b;
    add(product);
    add_small(LanesOf<V>::fma(a, b, -product));
    rounded = absolute(product) < kSafeLeast && a != 0 && b != 0 ? rounded + kSafeLeast : rounded;
  }

  // Both are normalized, and `a` has lost nothing. The cross terms are rounded three times, and
  // a.low * b.low is at most 2^-53 of either.
  ONEFOLD_INLINE void add_product(const Estimated<V>& a, const Estimated<V>& b) {
    add_product(a.high, b.high);
    const auto is_long = a.high != 0 && (b.lost != 0 || (b.high != 0 && (a.low != 0 || b.low != 0)));
    if (!LanesOf<V>::any(is_long)) return;
    const V first = a.high * b.low;
    const V second = a.low * b.high;
    add_small(first + second);
    const V dropped = (4 * (absolute(first) + absolute(second))) + (absolute(a.high) * (b.lost * 0x1p55));
    rounded += is_long ? dropped + kSafeLeast : V{};
  }

  ONEFOLD_INLINE void merge(const ProductSum& other) {
    add(other.high);
    add_small(other.middle);
    low += other.low;
    rounded += other.rounded + absolute(low);
  }

  ONEFOLD_INLINE Estimated<V> estimate() const {
    Estimated<V> sum = normalized(Estimated<V>{high, middle, scaled_loss(rounded, LanesOf<V>::all(0x1p-53))});
    sum.add(low);
    return sum;
  }

 private:
  ONEFOLD_INLINE void add_small(V term) {
    low += add_with_error(middle, term);
    rounded += absolute(low);
  }
};

}  // namespace onefold::detail
