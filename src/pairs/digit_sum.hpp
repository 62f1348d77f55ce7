// The exact sum of one component of a TermSums, for a row in doubt or for a total.
#pragma once

#include <functional>

#include "base/ranks.hpp"
#include "onefold/exact/exact.hpp"
#include "onefold/exact/spilling_sum.hpp"
#include "pairs/term_sums.hpp"

namespace onefold::detail {

struct DigitSum {
  ValueSum finite = {};
  double non_finite = 0;  // the sum of those terms
  double lost = 0;        // as an Estimate's

  ONEFOLD_INLINE void add(double term) {
    if (is_finite(term)) return deposit(finite, term, UnsharedAdd{});
    non_finite += term;
  }

  ONEFOLD_INLINE void merge(const DigitSum& other) {
    finite.merge(other.finite);
    non_finite += other.non_finite;
    lost += other.lost;
  }

  // The bits of the sum over 2^halvings. Uses up the digits.
  ONEFOLD_INLINE uint64_t round(DType type, int halvings = 0) {
    const FloatFormat format = format_of(type);
    if (is_nan(non_finite)) return format.nan();
    if (non_finite != 0) return format.infinity() | (non_finite < 0 ? format.sign() : 0);
    Unrounded value = unrounded(Exact::of(finite, finite.used()));
    value.exponent -= halvings;
    return round_to(format, value);
  }
};

// `total_of(component)` is this rank's part. False if the rounding of one is in doubt.
bool write_totals(const TermSums& job, const Ranks& ranks, const std::function<DigitSum(int)>& total_of);

}  // namespace onefold::detail
