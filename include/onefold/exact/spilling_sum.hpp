// Exact sums that a GPU thread keeps in registers. Only what two doubles cannot hold goes to the long
// accumulator, which threads share. `add` is how a digit is added to: plainly or atomically.
#pragma once

#include "onefold/exact/estimate.hpp"
#include "onefold/exact/totals.hpp"

namespace onefold::detail {

template <class Sum, class Add>
ONEFOLD_COLD void deposit(Sum& sum, double finite, Add add) {
  const Decoded<double> decoded(finite);
  if (decoded.magnitude != 0) sum.add(decoded.significand(), decoded.exponent, add);
}

class SpillingSum {
 public:
  // False if part of the term found no room, or it is not finite. The sum is then spoilt, so this is for a
  // copy.
  ONEFOLD_INLINE bool try_add(double term) { return held_.take(term) == 0; }

  // `term` is below kSafeGreatest.
  template <class Sum, class Add>
  ONEFOLD_INLINE void add_safe(double term, Sum& sum, Add add) {
    if (const double spilled = held_.take(term); spilled != 0) deposit(sum, spilled, add);
  }

  template <class Add>
  ONEFOLD_INLINE void add_any(double term, Sums& sums, Add add) {
    if (absolute(term) < kSafeGreatest) {
      add_safe(term, sums.values, add);
    } else if (is_finite(term)) {
      deposit(sums.values, term, add);
    } else {
      add(sums.counter_of(term), 1);
    }
  }

  // Calls `spill(part)` for the doubles that it holds.
  template <class Spill>
  ONEFOLD_INLINE void drain(Spill spill) const {
    spill(held_.high);
    spill(held_.low);
  }

 private:
  Estimate held_;
};

// Adds a * b to `sums.squares`, whose range holds any product, or counts it if it is not finite.
template <class Add>
ONEFOLD_COLD void deposit_product(Sums& sums, double a, double b, Add add) {
  if (!is_finite(a) || !is_finite(b)) return add(sums.counter_of(a * b), 1);
  split_product(a, b, [&](int64_t part, int exponent) { sums.squares.add(part, exponent, add); });
}

// A product is its rounded value and an error, each with a SpillingSum.
class SpillingProducts {
 public:
  ONEFOLD_INLINE bool try_add(double term) { return rounded_.try_add(term); }

  ONEFOLD_INLINE bool try_add(double a, double b) {
    const double product = a * b;
    const int held = int{rounded_.try_add(product)} & int{errors_.try_add(__builtin_fma(a, b, -product))};
    return (held & ((absolute(product) > kSafeLeast) | (a == 0) | (b == 0))) != 0;
  }

  template <class Add>
  ONEFOLD_INLINE void add_product(double a, double b, Sums& sums, Add add) {
    const double product = a * b;
    if (absolute(product) < kSafeGreatest && (absolute(product) > kSafeLeast || a == 0 || b == 0)) {
      rounded_.add_safe(product, sums.squares, add);
      errors_.add_safe(__builtin_fma(a, b, -product), sums.squares, add);
    } else {
      deposit_product(sums, a, b, add);
    }
  }

  template <class Spill>
  ONEFOLD_INLINE void drain(Spill spill) const {
    rounded_.drain(spill);
    errors_.drain(spill);
  }

 private:
  SpillingSum rounded_;
  SpillingSum errors_;
};

}  // namespace onefold::detail
