// A float's value as an Exact, for formulas that have an argument beside their sums.
#pragma once

#include "onefold/exact/exact.hpp"

namespace onefold::detail {

inline constexpr int kScaledDigits = 3;

// +-magnitude * 2^exponent, in kScaledDigits of the arena.
ONEFOLD_INLINE Exact exact_of(uint64_t magnitude, int exponent, bool negative, DigitArena* arena) {
  const DigitParts split(magnitude, static_cast<unsigned>(exponent & 31));
  int64_t* digits = arena->take(kScaledDigits);
  for (int k = 0; k < kScaledDigits; ++k) digits[k] = split.parts[k];
  return Exact{digits, arena, kScaledDigits, exponent >> 5, negative}.trimmed();
}

}  // namespace onefold::detail
