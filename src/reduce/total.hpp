// One exact total, for dot products and callers' functions: the values and the squares of a Sums together.
#pragma once

#include "reduce/moments.hpp"

namespace onefold::detail {

// Writes it as the outputs' kSum. Uses up `sums`.
ONEFOLD_COLD void put_total(const Outputs& out, Sums& sums) {
  if (put_tally<false>(out, 0, Tally::of(sums.nans, sums))) return;
  constexpr int kApart = (ValueSum::kLowestExponent - SquareSum::kLowestExponent) / 32;
  SquareSum& total = sums.squares;
  ONEFOLD_ROLLED
  for (int k = 0; k < ValueSum::kDigitCount; ++k) total.digits[kApart + k] += sums.values.digits[k];
  put_exact<Sum>({out, 0}, Exact::of(total, total.used()));
}

}  // namespace onefold::detail
