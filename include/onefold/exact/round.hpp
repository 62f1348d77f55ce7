// From an exact value to the nearest float. All in integers, so every device and mode agrees.
#pragma once

#include "onefold/exact/float.hpp"

namespace onefold::detail {

// +-(significand + something in [0, 1)) * 2^exponent. The significand is 0 or has its top bit set.
struct Unrounded {
  uint128 significand = 0;
  int exponent = 0;
  bool sticky = false;  // the something is not 0
  bool negative = false;
  bool undefined = false;  // a quotient by 0
};

ONEFOLD_HD inline Unrounded unrounded(uint64_t magnitude, int exponent, bool negative) {
  if (magnitude == 0) return {0, 0, false, negative};
  const int shift = 64 + leading_zeros(magnitude);
  return {uint128{magnitude} << shift, exponent - shift, false, negative};
}

// The bits of the nearest float, ties to even.
ONEFOLD_COLD uint64_t round_to(FloatFormat format, const Unrounded& value) {
  if (value.undefined) return format.nan();
  const uint64_t sign = value.negative ? format.sign() : 0;
  if (value.significand == 0) return sign;
  const int least_binade = 1 - format.bias();
  const int binade = greater(value.exponent + 127, least_binade);
  if (binade > format.bias()) return sign | format.infinity();
  const int dropped = binade - format.fraction_bits - value.exponent;
  if (dropped > 128) return sign;
  const uint64_t kept = dropped == 128 ? 0 : static_cast<uint64_t>(value.significand >> dropped);
  const uint128 rest = value.significand << (128 - dropped);
  const uint128 half = uint128{1} << 127;
  const bool up = rest > half || (rest == half && (value.sticky || (kept & 1) != 0));
  // The hidden bit, and a carry out of the fraction, step the exponent field: up to infinity.
  return sign |
         ((static_cast<uint64_t>(binade - least_binade) << format.fraction_bits) + kept + (up ? 1 : 0));
}

// 64 bits of the root. Truncating first loses nothing, since floor(sqrt(floor(x))) = floor(sqrt(x)).
ONEFOLD_COLD Unrounded root(Unrounded value) {
  if (value.significand == 0) return value;
  if (value.exponent % 2 != 0) {
    value.sticky |= (value.significand & 1) != 0;
    value.significand >>= 1;
    ++value.exponent;
  }
  uint128 remainder = value.significand;
  uint128 found = 0;
  ONEFOLD_ROLLED
  for (uint128 bit = uint128{1} << 126; bit != 0; bit >>= 2) {
    const uint128 trial = found | bit;
    found >>= 1;
    if (remainder >= trial) {
      remainder -= trial;
      found |= bit;
    }
  }
  return {found << 64, (value.exponent / 2) - 64, value.sticky || remainder != 0, false};
}

// The leading digits of a long number: at least 193 bits, so 129 survive a 64-bit division.
struct LeadingDigits {
  static constexpr int kCount = 7;

  uint32_t digits[kCount] = {};  // most significant first
  int exponent = 0;              // of the last digit
  bool sticky = false;
  bool negative = false;

  ONEFOLD_COLD LeadingDigits divided_by(uint64_t divisor) const {
    LeadingDigits quotient = *this;
    uint64_t remainder = 0;
    ONEFOLD_ROLLED
    for (uint32_t& digit : quotient.digits) {
      const uint128 part = (uint128{remainder} << 32) | digit;
      // A 128-bit division is a long routine on a GPU.
      digit = static_cast<uint32_t>(remainder >> 32 == 0 ? static_cast<uint64_t>(part) / divisor
                                                         : part / divisor);
      remainder = static_cast<uint64_t>(part) - (digit * divisor);
    }
    quotient.sticky |= remainder != 0;
    return quotient;
  }

  ONEFOLD_COLD Unrounded unrounded() const {
    int first = 0;
    while (first < kCount - 5 && digits[first] == 0) ++first;
    if (digits[first] == 0) return {};
    uint128 top = 0;
    for (int k = 0; k < 4; ++k) top = (top << 32) | digits[first + k];
    const int room = leading_zeros(digits[first]) - 32;
    const uint64_t fifth = uint64_t{digits[first + 4]} << room;
    auto rest = static_cast<uint32_t>(fifth);
    for (int k = 5; k < kCount; ++k) rest |= k > first + 4 ? digits[k] : 0;
    return {(top << room) | (fifth >> 32), exponent + (32 * (kCount - 4 - first)) - room, sticky || rest != 0,
            negative};
  }
};

}  // namespace onefold::detail
