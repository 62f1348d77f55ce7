// The exact sum of one component of a TermSums, for a row in doubt or for a total.
#pragma once

#include <functional>

#include "base/ranks.hpp"
#include "onefold/exact/carrying_words.hpp"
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

  // The bits of the sum over 2^halvings.
  ONEFOLD_INLINE uint64_t round(DType type, int halvings = 0) const {
    const WordSpan<32> words{finite.digits, 1, ValueSum::kDigitCount, ValueSum::kLowestExponent - halvings};
    return words.rounded(format_of(type), non_finite == 0 ? 0 : mark_of(non_finite));
  }
};

// `total_of(component)` is this rank's part. False if the rounding of one is in doubt.
bool write_totals(const TermSums& job, const Ranks& ranks, const std::function<DigitSum(int)>& total_of);

}  // namespace onefold::detail
