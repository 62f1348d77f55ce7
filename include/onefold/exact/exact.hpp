// Numbers of any length, for finishing a reduction from its exact sums: their sums, products and quotients.
#pragma once

#include "onefold/exact/digits.hpp"
#include "onefold/exact/round.hpp"

namespace onefold::detail {

// Digits for the numbers of one formula, taken in turn and never given back. A kernel has no stack for them.
// ExactBound says how many a formula needs.
struct DigitArena {
  int64_t* next;

  ONEFOLD_INLINE int64_t* take(int count) { return (next += count) - count; }
};

// +-(the sum of digits[k] * 2^(32 (lowest + k))), with each digit in [0, 2^32). It does not own them.
struct Exact {
  const int64_t* digits = nullptr;
  DigitArena* arena = nullptr;  // for what is computed from it
  int count = 0;                // the last digit is not 0
  int lowest = 0;
  bool negative = false;

  ONEFOLD_INLINE int end() const { return lowest + count; }
  ONEFOLD_INLINE int64_t digit(int place) const {
    return place >= lowest && place < end() ? digits[place - lowest] : 0;
  }

  ONEFOLD_INLINE Exact trimmed() const {
    Exact rest = *this;
    while (rest.count > 0 && rest.digits[rest.count - 1] == 0) --rest.count;
    for (; rest.count > 0 && rest.digits[0] == 0; ++rest.digits, ++rest.lowest) --rest.count;
    rest.negative &= rest.count > 0;
    return rest;
  }

  // Of digits that are not carried, and may have any signs. The last has room for the carries. Uses them up.
  ONEFOLD_COLD static Exact of_digits(int64_t* digits, int count, int lowest, DigitArena* arena) {
    carry_digits(digits, count);
    const bool negative = count > 0 && digits[count - 1] < 0;
    if (negative) {
      ONEFOLD_ROLLED
      for (int k = 0; k < count; ++k) digits[k] = -digits[k];
      carry_digits(digits, count);
    }
    return Exact{digits, arena, count, lowest, negative}.trimmed();
  }

  // Uses up `sum`, whose digits outside `within` are 0.
  template <int kLowest, int kDigits>
  ONEFOLD_INLINE static Exact of(LongSum<kLowest, kDigits>& sum, DigitSpan within,
                                 DigitArena* arena = nullptr) {
    static_assert(kLowest % 32 == 0);
    const DigitSpan span = sum.take_magnitude(within);
    return {sum.digits + span.first, arena, span.end - span.first, (kLowest / 32) + span.first,
            span.negative};
  }

  ONEFOLD_INLINE static Exact of(uint64_t magnitude, bool negative, DigitArena* arena) {
    int64_t* digits = arena->take(2);
    digits[0] = static_cast<uint32_t>(magnitude);
    digits[1] = static_cast<int64_t>(magnitude >> 32);
    return {digits, arena, magnitude == 0 ? 0 : (digits[1] == 0 ? 1 : 2), 0, negative};
  }

  ONEFOLD_INLINE static Exact of(int64_t value, DigitArena* arena) {
    return of(value < 0 ? -static_cast<uint64_t>(value) : value, value < 0, arena);
  }

  ONEFOLD_COLD LeadingDigits leading() const {
    LeadingDigits top;
    const int last = end() - LeadingDigits::kCount;
    for (int k = 0; k < LeadingDigits::kCount; ++k)
      top.digits[k] = static_cast<uint32_t>(digit(end() - 1 - k));
    top.sticky = has_digits_below(last);
    top.exponent = 32 * last;
    top.negative = negative;
    return top;
  }

  ONEFOLD_INLINE bool has_digits_below(int place) const {
    ONEFOLD_ROLLED
    for (int k = 0; k < lesser(place - lowest, count); ++k) {
      if (digits[k] != 0) return true;
    }
    return false;
  }

  // Of a whole number. False if it does not fit.
  ONEFOLD_INLINE bool to_integer(int128& value) const {
    uint128 magnitude = 0;
    for (int k = 3; k >= 0; --k) magnitude = (magnitude << 32) | static_cast<uint64_t>(digit(k));
    value = static_cast<int128>(negative ? -magnitude : magnitude);
    return (count == 0 || end() <= 4) && magnitude < (uint128{1} << 127) + (negative ? 1 : 0);
  }
};

ONEFOLD_INLINE Unrounded unrounded(const Exact& value) { return value.leading().unrounded(); }
ONEFOLD_INLINE Unrounded unrounded(const Unrounded& value) { return value; }

ONEFOLD_COLD Exact operator+(const Exact& a, const Exact& b) {
  if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
  const int lowest = lesser(a.lowest, b.lowest);
  const int count = greater(a.end(), b.end()) + 1 - lowest;
  int64_t* digits = a.arena->take(count);
  ONEFOLD_ROLLED
  for (int k = 0; k < count; ++k)
    digits[k] = ((a.negative ? -1 : 1) * a.digit(lowest + k)) + ((b.negative ? -1 : 1) * b.digit(lowest + k));
  return Exact::of_digits(digits, count, lowest, a.arena);
}

ONEFOLD_INLINE Exact operator-(const Exact& a, Exact b) {
  b.negative = !b.negative && b.count > 0;
  return a + b;
}

// Column by column, so that each digit is written once.
ONEFOLD_COLD Exact operator*(const Exact& a, const Exact& b) {
  const int count = a.count == 0 || b.count == 0 ? 0 : a.count + b.count;
  int64_t* digits = a.arena->take(count);
  uint128 column = 0;
  ONEFOLD_ROLLED
  for (int k = 0; k < count; ++k, column >>= 32) {
    ONEFOLD_ROLLED
    for (int i = greater(k + 1 - b.count, 0); i < lesser(k + 1, a.count); ++i)
      column += uint64_t{static_cast<uint32_t>(a.digits[i])} * static_cast<uint32_t>(b.digits[k - i]);
    digits[k] = static_cast<uint32_t>(column);
  }
  return Exact{digits, a.arena, count, a.lowest + b.lowest, a.negative != b.negative}.trimmed();
}

ONEFOLD_INLINE Exact operator*(int factor, const Exact& value) {
  return Exact::of(factor, value.arena) * value;
}

// Long division by three digits or more. Only the top of `a` is divided: floor(floor(a / B) / b) is
// floor(a / (B b)), and what is cut off can only make the quotient inexact.
ONEFOLD_COLD LeadingDigits long_quotient(const Exact& a, const Exact& b) {
  constexpr int kSteps = LeadingDigits::kCount;
  const int length = b.count + kSteps;  // the top digit starts as 0, so each step's digit is below 2^32
  const int lowest = a.end() + 1 - length;
  int64_t* rest = a.arena->take(length);
  ONEFOLD_ROLLED
  for (int k = 0; k < length; ++k) rest[k] = a.digit(lowest + k);
  const uint64_t head = (static_cast<uint64_t>(b.digits[b.count - 1]) << 32) | b.digits[b.count - 2];
  LeadingDigits quotient;
  ONEFOLD_ROLLED
  for (int step = 0; step < kSteps; ++step) {
    int64_t* part = rest + (kSteps - 1 - step);  // b.count + 1 digits
    const auto add_multiple = [&](int64_t times) {
      int128 carried = 0;
      ONEFOLD_ROLLED
      for (int k = 0; k < b.count; ++k, carried >>= 32) {
        carried += part[k] + (int128{times} * b.digits[k]);
        part[k] = static_cast<uint32_t>(carried);
      }
      part[b.count] += static_cast<int64_t>(carried);
    };
    uint128 top = 0;
    for (int k = 0; k < 3; ++k) top = (top << 32) | static_cast<uint64_t>(part[b.count - k]);
    // The head is at least 2^32 and falls short of the divisor by less than 1, so this is at most 2 too high.
    auto guess = static_cast<int64_t>(top / head);
    for (add_multiple(-guess); part[b.count] < 0; --guess) add_multiple(1);
    quotient.digits[step] = static_cast<uint32_t>(guess);
  }
  quotient.sticky = a.has_digits_below(lowest) || Exact{rest, nullptr, b.count}.has_digits_below(b.count);
  quotient.exponent = 32 * (lowest - b.lowest);
  return quotient;
}

// Undefined where `b` is 0.
ONEFOLD_COLD Unrounded ratio(const Exact& a, const Exact& b) {
  if (b.count == 0) return {.undefined = true};
  LeadingDigits quotient;
  if (b.count > 2) {
    quotient = long_quotient(a, b);
  } else {
    quotient = a.leading().divided_by((static_cast<uint64_t>(b.digit(b.lowest + 1)) << 32) | b.digits[0]);
    quotient.exponent -= 32 * b.lowest;
  }
  quotient.negative = a.negative != b.negative;
  return quotient.unrounded();
}

ONEFOLD_INLINE Unrounded root(const Exact& value) { return root(unrounded(value)); }
ONEFOLD_INLINE Exact positive(const Exact& value) {
  return value.negative ? Exact{nullptr, value.arena} : value;
}

ONEFOLD_INLINE Unrounded with_sign_of(const Exact& model, Unrounded size) {
  size.negative = model.negative;
  return size;
}

// The places that an Exact may have. Running a formula on these, at compile time, adds up the digits that it
// could take from its arena.
struct ExactBound {
  int lowest;
  int end;
  int* taken;

  ONEFOLD_INLINE constexpr ExactBound taking(int from, int to) const {
    *taken += to - from;
    return {from, to, taken};
  }
};

ONEFOLD_INLINE constexpr ExactBound operator+(ExactBound a, ExactBound b) {
  return a.taking(lesser(a.lowest, b.lowest), greater(a.end, b.end) + 1);
}
ONEFOLD_INLINE constexpr ExactBound operator-(ExactBound a, ExactBound b) { return a + b; }
ONEFOLD_INLINE constexpr ExactBound operator*(ExactBound a, ExactBound b) {
  return a.taking(a.lowest + b.lowest, a.end + b.end);
}
ONEFOLD_INLINE constexpr ExactBound operator*(int /*factor*/, ExactBound value) {
  return value.taking(0, 2) * value;
}
ONEFOLD_INLINE constexpr ExactBound ratio(ExactBound /*a*/, ExactBound b) {
  return b.taking(b.lowest, b.end + LeadingDigits::kCount);
}
ONEFOLD_INLINE constexpr ExactBound root(ExactBound value) { return value; }
ONEFOLD_INLINE constexpr ExactBound positive(ExactBound value) { return value; }
ONEFOLD_INLINE constexpr ExactBound with_sign_of(ExactBound /*model*/, ExactBound size) { return size; }

}  // namespace onefold::detail
