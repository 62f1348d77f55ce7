// The long accumulator: a fixed-point number wide enough that adding to it never rounds.
#pragma once

#include "onefold/exact/float.hpp"

namespace onefold::detail {

struct UnsharedAdd {
  ONEFOLD_INLINE void operator()(int64_t& digit, int64_t part) const { digit += part; }
};

// What value * 2^position adds to three digits of radix 2^32, from `digit` on. Each part is less than 2^32 in
// size. For an unsigned value below 2^32, the last is 0.
struct DigitParts {
  unsigned digit;
  int64_t parts[3];

  template <class Word, std::enable_if_t<kIsOneOf<Word, int64_t, uint64_t>, int> = 0>
  ONEFOLD_INLINE DigitParts(Word value, unsigned position) : digit(position / 32) {
    const uint64_t shift = position % 32;
    const uint64_t low = static_cast<uint64_t>(value) << shift;
    parts[0] = static_cast<int64_t>(low & 0xffffffff);
    parts[1] = static_cast<int64_t>(low >> 32);
    parts[2] = static_cast<int64_t>((value >> 32) >> (32 - shift));
  }

  ONEFOLD_INLINE DigitParts(uint64_t magnitude, unsigned position, bool negative)
      : DigitParts(magnitude, position) {
    const int64_t flip = -int64_t{negative};
    for (int64_t& part : parts) part = (part ^ flip) - flip;
  }

  // `digits` is a pointer, or acts like one.
  template <int kParts = 3, class Digits, class Add>
  ONEFOLD_INLINE void add_to(Digits digits, Add add_digit) const {
    ONEFOLD_UNROLL
    for (int k = 0; k < kParts; ++k) add_digit((digits + digit)[k], parts[k]);
  }
};

// The same in two words of radix 2^kRadix, from `word` on, for a value of at most 2^53 in size. The first
// part lies in [0, 2^kRadix), and the second is no larger than the value.
template <unsigned kRadix>
struct WordParts {
  unsigned word;
  int64_t parts[2];

  ONEFOLD_INLINE WordParts(int64_t value, unsigned position) : word(position / kRadix) {
    const unsigned shift = position - (kRadix * word);
    parts[0] = static_cast<int64_t>((static_cast<uint64_t>(value) << shift) & ((uint64_t{1} << kRadix) - 1));
    parts[1] = value >> (kRadix - shift);
  }
};

// Brings `count` digits into [0, 2^32) but the last, which takes the sign.
template <class Digits>
ONEFOLD_INLINE void carry_digits(Digits digits, int count) {
  for (int k = 0; k < count - 1; ++k) {
    digits[k + 1] += digits[k] >> 32;
    digits[k] &= 0xffffffff;
  }
}

// The digits [first, end). From take_magnitude(), the last of them is not 0.
struct DigitSpan {
  int first = 0;
  int end = 0;
  bool negative = false;
};

// Digit k weighs 2^(kLowest + 32 k). An addition puts less than 2^32 into a digit and carries nothing, so
// additions commute, and 2^31 of them fit between two calls of carry().
template <int kLowest, int kDigits>
struct LongSum {
  static constexpr int kLowestExponent = kLowest;
  static constexpr int kDigitCount = kDigits;
  static constexpr int64_t kMask = 0xffffffff;

  int64_t digits[kDigits];

  // Adds value * 2^exponent.
  template <class Add = UnsharedAdd>
  ONEFOLD_INLINE void add(int64_t value, int exponent, Add add_digit = {}) {
    DigitParts(value, static_cast<unsigned>(exponent - kLowest)).add_to(+digits, add_digit);
  }

  ONEFOLD_HD void merge(const LongSum& other) {
    for (int k = 0; k < kDigits; ++k) digits[k] += other.digits[k];
    carry();
  }

  // Brings every digit into [0, 2^32) but the last, which takes the sign.
  ONEFOLD_INLINE void carry() {
    const int64_t beyond = carry_through({0, kDigits}, 0);
    digits[kDigits - 1] += beyond << 32;
  }

  // Replaces the number by its magnitude; the digits outside `within` are 0. In place, because a kernel has
  // no stack for a copy.
  ONEFOLD_COLD DigitSpan take_magnitude(DigitSpan within) {
    if (within.first >= within.end) return {};
    // Whole groups, and one digit more for the last carry.
    DigitSpan span{within.first / kGroup * kGroup, lesser(((within.end / kGroup) + 1) * kGroup, kDigits)};
    span.negative = carry_through(span, 0) < 0;
    if (span.negative) carry_through(span, -1);
    while (span.end > span.first && digits[span.end - 1] == 0) --span.end;
    span.first = lesser(within.first, span.end);
    return span;
  }

  ONEFOLD_HD DigitSpan take_magnitude() { return take_magnitude(used()); }

  // A span that holds every digit that is not 0.
  ONEFOLD_COLD DigitSpan used() const {
    DigitSpan span{kDigits, 0};
    ONEFOLD_ROLLED
    for (int group = 0; group < kDigits; group += kGroup) {
      int64_t any = 0;
      for (int k = 0; k < kGroup; ++k) any |= digits[group + k];
      if (any != 0) span = {lesser(span.first, group), group + kGroup};
    }
    return span;
  }

 private:
  // A GPU thread that works alone is bound by latency, so it loads several digits at once.
  static constexpr int kGroup = 4;
  static_assert(kDigits % kGroup == 0);

  // Negates first if `flip` is -1. Returns the carry out of the span.
  ONEFOLD_INLINE int64_t carry_through(DigitSpan span, int64_t flip) {
    int64_t carried = 0;
    ONEFOLD_ROLLED
    for (int group = span.first; group < span.end; group += kGroup) {
      int64_t loaded[kGroup];
      for (int k = 0; k < kGroup; ++k) loaded[k] = (digits[group + k] ^ flip) - flip;
      for (int k = 0; k < kGroup; ++k) {
        carried += loaded[k];
        digits[group + k] = carried & kMask;
        carried >>= 32;
      }
    }
    return carried;
  }
};

// Holds 2^63 float64 values, [2^-1074, 2^1087), with integers on a digit boundary and room for add()'s
// three digits at the top. Every element type uses this one scale.
using ValueSum = LongSum<-1088, 72>;

// Holds their squares, times the count once more for the variance: [2^-2148, 2^2174).
using SquareSum = LongSum<2 * ValueSum::kLowestExponent, 140>;

static_assert(ValueSum::kLowestExponent + (32 * (ValueSum::kDigitCount - 3)) > 1024 + 63);
static_assert(SquareSum::kLowestExponent + (32 * (SquareSum::kDigitCount - 3)) > 2 * (1024 + 63));

}  // namespace onefold::detail
