// Numbers of up to 15 characters after the sign, in one vector. All others are left to quick_number().
#pragma once

#include "text/quick_number.hpp"

#ifdef __x86_64__
#include <immintrin.h>

namespace onefold::text {

// Both the digits and the power of ten are exact float64s, so one division rounds once.
ONEFOLD_FOR_AVX2 inline QuickNumber short_number(const char* start, int mark) {
  static constexpr double kScales[2][16] = {
      {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15},
      {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8, -1e9, -1e10, -1e11, -1e12, -1e13, -1e14, -1e15}};
  const unsigned negative = *start == '-' ? 1 : 0;
  const char* at = start + negative;
  const __m128i values =
      _mm_sub_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at)), _mm_set1_epi8('0'));
  const unsigned others = _mm_movemask_epi8(_mm_adds_epu8(values, _mm_set1_epi8(0x76))) | 0x30000;
  const int before = std::countr_zero(others);
  const bool whole = static_cast<unsigned char>(at[before]) != mark;
  const int length = whole ? before : std::countr_zero(others & (others - 1));
  const int count = length - (whole ? 0 : 1);
  if (length > 15 || count == 0 || (!whole && count == before) || (at[length] | 0x20) == 'e') return {};

  // The digits move to the end, past the mark; a negative index gives 0.
  const __m128i places =
      _mm_add_epi8(_mm_setr_epi8(-16, -15, -14, -13, -12, -11, -10, -9, -8, -7, -6, -5, -4, -3, -2, -1),
                   _mm_set1_epi8(static_cast<char>(count)));
  const __m128i after_mark = _mm_cmpgt_epi8(places, _mm_set1_epi8(static_cast<char>(before - 1)));
  const __m128i twos =
      _mm_maddubs_epi16(_mm_shuffle_epi8(values, _mm_sub_epi8(places, after_mark)), _mm_set1_epi16(0x010a));
  const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(0x00010064));
  const auto eights = static_cast<std::uint64_t>(
      _mm_cvtsi128_si64(_mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(0x00012710))));
  const std::uint64_t digits = ((eights & 0xffffffff) * 100'000'000) + (eights >> 32);
  return {at + length,
          static_cast<double>(static_cast<std::int64_t>(digits)) / kScales[negative][count - before], digits,
          whole};
}

}  // namespace onefold::text
#endif
