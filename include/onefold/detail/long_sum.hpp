// The long accumulator: a fixed-point number wide enough that adding to it never rounds.
#pragma once

#include "onefold/detail/rounding.hpp"

namespace onefold::detail {

struct PlainAdd {
  ONEFOLD_INLINE void operator()(int64_t& digit, int64_t part) const { digit += part; }
};

// The digits [first, end) hold all of a magnitude; the last of them is not 0.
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
  static constexpr int kGroup = 4;

  int64_t digits[kDigits];

  // Adds value * 2^exponent.
  template <class Add = PlainAdd>
  ONEFOLD_INLINE void add(int64_t value, int exponent, Add add_digit = {}) {
    const auto position = static_cast<unsigned>(exponent - kLowest);
    int64_t* digit = digits + (position / 32);
    const unsigned shift = position % 32;
    const uint64_t low = static_cast<uint64_t>(value) << shift;
    add_digit(digit[0], static_cast<int64_t>(low) & kMask);
    add_digit(digit[1], static_cast<int64_t>(low >> 32));
    add_digit(digit[2], (value >> 32) >> (32 - shift));
  }

  ONEFOLD_HD void merge(const LongSum& other) {
    for (int k = 0; k < kDigits; ++k) digits[k] += other.digits[k];
    carry();
  }

  // Brings digits [first, last) into [0, 2^32); digit `last` takes the rest, and the sign.
  ONEFOLD_INLINE void carry(int first = 0, int last = kDigits - 1) {
    int64_t carried = 0;
    ONEFOLD_ROLLED
    for (int k = first; k < last; ++k) {
      carried += digits[k];
      digits[k] = carried & kMask;
      carried >>= 32;
    }
    digits[last] += carried;
  }

  // Replaces the number by its magnitude. In place, because a kernel has no stack for a copy.
  ONEFOLD_COLD DigitSpan take_magnitude() {
    int first = kDigits;
    int last = 0;
    // In groups, so that a GPU thread has several loads in flight.
    static_assert(kDigits % kGroup == 0);
    ONEFOLD_ROLLED
    for (int group = 0; group < kDigits; group += kGroup) {
      int64_t any = 0;
      for (int k = 0; k < kGroup; ++k) any |= digits[group + k];
      if (any == 0) continue;
      first = lesser(first, group);
      last = lesser(group + kGroup, kDigits - 1);
    }
    if (first == kDigits) return {};
    carry(first, last);
    const bool negative = digits[last] < 0;
    if (negative) {
      ONEFOLD_ROLLED
      for (int k = first; k <= last; ++k) digits[k] = -digits[k];
      carry(first, last);
    }
    while (last >= first && digits[last] == 0) --last;
    return {first, last + 1, negative};
  }

  // `span` is from take_magnitude().
  ONEFOLD_HD LeadingDigits leading(DigitSpan span) const {
    LeadingDigits result;
    const int lowest = span.end - LeadingDigits::kCount;
    for (int k = 0; k < LeadingDigits::kCount; ++k) {
      const int at = span.end - 1 - k;
      result.digits[k] = at >= span.first ? static_cast<uint32_t>(digits[at]) : 0;
    }
    ONEFOLD_ROLLED
    for (int k = span.first; k < lowest; ++k) result.sticky |= digits[k] != 0;
    result.exponent = kLowest + (32 * lowest);
    result.negative = span.negative;
    return result;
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
