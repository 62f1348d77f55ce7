// One exact total, for dot products and callers' functions: the values and the squares of a Sums together.
#pragma once

#include "reduce/outputs.hpp"

namespace onefold::detail {

// Writes a float, a double or an Int128, as `query` says, and uses up `sums`. False if an Int128 overflows.
ONEFOLD_COLD bool write_total(Sums& sums, const Query& query, void* result) {
  constexpr int kApart = (ValueSum::kLowestExponent - SquareSum::kLowestExponent) / 32;
  SquareSum& total = sums.squares;
  ONEFOLD_ROLLED
  for (int k = 0; k < ValueSum::kDigitCount; ++k) total.digits[kApart + k] += sums.values.digits[k];
  const DigitSpan span = total.take_magnitude();
  if (query.integer_sum) {
    constexpr int kUnits = -SquareSum::kLowestExponent / 32;
    uint128 magnitude = 0;
    for (int k = 3; k >= 0; --k)
      magnitude = (magnitude << 32) | static_cast<uint64_t>(total.digits[kUnits + k]);
    *static_cast<Int128*>(result) =
        Int128::from_native(static_cast<int128>(span.negative ? -magnitude : magnitude));
    return span.end <= kUnits + 4 && magnitude < (uint128{1} << 127) + (span.negative ? 1 : 0);
  }
  const FloatFormat format = format_of(query.rounded_type);
  uint64_t bits = round_to(format, total.leading(span).unrounded());
  if (sums.infinities[0] != 0) bits = format.infinity();
  if (sums.infinities[1] != 0)
    bits = sums.infinities[0] != 0 ? format.nan() : format.infinity() | format.sign();
  if (sums.nans != 0 && !query.skip_nan) bits = format.nan();
  store_bits(size_of(query.rounded_type), result, 0, bits);
  return true;
}

}  // namespace onefold::detail
