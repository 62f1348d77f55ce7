// The common spellings of a number, eight digits at a time. read_number() decides all others.
// With fast_float 3.9 in its place, a table of 17-digit numbers takes a fifth longer.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "onefold/exact/portable.hpp"

// For functions that are called only where the CPU's target is not scalar.
#ifdef __x86_64__
#define ONEFOLD_FOR_AVX2 __attribute__((target("avx2,bmi,bmi2")))
#else
#define ONEFOLD_FOR_AVX2
#endif

namespace onefold::text {

static_assert(std::endian::native == std::endian::little);

// This many bytes after a text's last newline must be readable.
inline constexpr int kPadding = 32;

inline constexpr std::uint64_t kEachByte = 0x0101010101010101;

ONEFOLD_INLINE std::uint64_t load_word(const char* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// The digits that start a word.
struct DigitWord {
  std::uint64_t bytes;
  unsigned count;

  ONEFOLD_INLINE explicit DigitWord(const char* at)
      : bytes(load_word(at) ^ (kEachByte * '0')),
        count(std::countr_zero(((bytes + (kEachByte * 0x76)) | bytes) & (kEachByte * 0x80)) / 8U) {}

  ONEFOLD_INLINE std::uint64_t appended_to(std::uint64_t number) const {
    static constexpr std::uint32_t kScales[] = {1,       10,        100,        1000,       10'000,
                                                100'000, 1'000'000, 10'000'000, 100'000'000};
    const unsigned half = 32 - (4 * count);
    std::uint64_t value = (bytes << half) << half;
    value = ((value * ((10 << 8) + 1)) >> 8) & 0x00ff00ff00ff00ff;
    value = ((value * ((100 << 16) + 1)) >> 16) & 0x0000ffff0000ffff;
    return (number * kScales[count]) + ((value * ((std::uint64_t{10'000} << 32) + 1)) >> 32);
  }
};

// Appends up to 24 digits, modulo 2^64, and returns their number. Shortest round-trip decimals have about 16,
// so a branch on the third word would be unpredictable.
ONEFOLD_INLINE unsigned take_digits(const char* at, std::uint64_t& number) {
  const DigitWord first(at);
  number = first.appended_to(number);
  if (first.count < 8) return first.count;
  const DigitWord second(at + 8);
  DigitWord third(at + 16);
  third.count &= -(second.count / 8);
  number = third.appended_to(second.appended_to(number));
  return 8 + second.count + third.count;
}

// 10^q is from `significand` to `significand` + 1, times 2^exponent.
struct PowerOfTen {
  std::uint64_t significand;
  int exponent;
};

// 5^27 is the last power below 2^63.
inline constexpr int kMostPower = 27;

inline constexpr auto kPowersOfTen = [] {
  std::array<PowerOfTen, (2 * kMostPower) + 1> powers{};
  std::uint64_t five = 1;
  for (int q = 0; q <= kMostPower; ++q, five *= 5) {
    const int bits = 64 - std::countl_zero(five);
    powers[kMostPower - q] = {static_cast<std::uint64_t>((detail::uint128{1} << (63 + bits)) / five),
                              -q - 63 - bits};
    powers[kMostPower + q] = {five << (64 - bits), q + bits - 64};
  }
  return powers;
}();

// The bits of the float64 nearest to digits * 10^power. The product falls short by less than 4 units of its
// last bit, so it fails only that close to a tie.
ONEFOLD_INLINE bool scale_digits(std::uint64_t digits, int power, std::uint64_t& bits) {
  if (power < -kMostPower || power > kMostPower) return false;
  const PowerOfTen& scale = kPowersOfTen[kMostPower + power];
  const int zeros = std::countl_zero(digits | 1);
  auto product = static_cast<std::uint64_t>((detail::uint128{digits << zeros} * scale.significand) >> 64);
  const auto low = static_cast<int>(~product >> 63);
  product <<= low;
  const auto exponent = static_cast<std::uint64_t>(1074 + 75 + scale.exponent - zeros - low);
  bits = ((exponent << 52) + (((product >> 10) + 1) >> 1)) & -static_cast<std::uint64_t>(digits != 0);
  return ((product - 0x3fc) & 0x7ff) > 4;
}

struct QuickNumber {
  const char* end = nullptr;  // null if it is left to read_number()
  double value = 0;
  std::uint64_t magnitude = 0;  // of a whole number, which is below 2^63
  bool whole = false;
};

// `mark` is the decimal mark, or -1 to take none.
ONEFOLD_INLINE QuickNumber quick_number(const char* at, int mark) {
  const bool negative = *at == '-';
  at += negative ? 1 : 0;
  std::uint64_t digits = 0;
  unsigned count = take_digits(at, digits);
  at += count;
  bool whole = true;
  int power = 0;
  if (static_cast<unsigned char>(*at) == mark) {
    const unsigned lone_zero = (count == 1 ? 1 : 0) & (digits == 0 ? 1 : 0);
    const unsigned decimals = take_digits(at + 1, digits);
    if (decimals == 0) return {};
    at += 1 + decimals;
    count += decimals - lone_zero;
    power = -static_cast<int>(decimals);
    whole = false;
  }
  if (count - 1 >= 19) return {};
  if ((*at | 0x20) == 'e') {
    const bool down = at[1] == '-';
    at += 1 + (down ? 1 : 0) + (at[1] == '+' ? 1 : 0);
    const DigitWord exponent(at);
    if (exponent.count == 0) return {};
    at += exponent.count;
    power += static_cast<int>(exponent.appended_to(0)) * (down ? -1 : 1);
    whole = false;
  }
  std::uint64_t bits = 0;
  if (whole) {
    if (digits > INT64_MAX) return {};
    bits = std::bit_cast<std::uint64_t>(static_cast<double>(static_cast<std::int64_t>(digits)));
  } else if (!scale_digits(digits, power, bits)) {
    return {};
  }
  return {at, std::bit_cast<double>(bits | (std::uint64_t{negative} << 63)), digits, whole};
}

}  // namespace onefold::text
