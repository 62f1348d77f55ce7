// An exact sum that takes any number of additions, from any number of threads, and never needs draining.
//
// Word k is a signed 64-bit number that weighs 2^(lowest + kRadix k). Words overlap, so a float32 goes whole
// into one, and a float64 into two. An addition that wraps a word has left out 2^64 of it, and whoever made
// that addition puts it into the next word. So once all additions have finished, the words' weighted sum is
// right, whatever their order was. No float arithmetic is done here, so no flag or mode changes anything.
#pragma once

#include "onefold/exact/digits.hpp"
#include "onefold/exact/round.hpp"

namespace onefold::detail {

// What a sum has met that its words cannot hold. A NaN counts as both infinities.
inline constexpr unsigned kMetPositiveInfinity = 1;
inline constexpr unsigned kMetNegativeInfinity = 2;
inline constexpr unsigned kMetNan = kMetPositiveInfinity | kMetNegativeInfinity;
inline constexpr unsigned kMetOutlier = 4;  // a term or a carry that there is no word for

template <class T>
ONEFOLD_INLINE unsigned mark_of(T non_finite) {
  if (is_nan(non_finite)) return kMetNan;
  return has_sign(non_finite) ? kMetNegativeInfinity : kMetPositiveInfinity;
}

// The size of one addition to a word is at most 2^kPartBits, so that a warp's add up in a word too.
inline constexpr int kPartBits = 57;

// Whether `value` lies in [-2^bits, 2^bits).
template <class Signed>
ONEFOLD_INLINE bool fits_bits(Signed value, int bits) {
  static_assert(kIsOneOf<Signed, int64_t, int128>);
  return value >> bits == value >> ((8 * sizeof(Signed)) - 1);
}

// How many words hold 2^63 terms that are below 2^bits of the first word's unit.
ONEFOLD_INLINE constexpr int words_for(int bits, int radix) {
  return 1 + divide_up(bits + 63 - kPartBits, radix);
}

// The words of sums of T, and of products of two. They are placed so that values of everyday size, from 2^-20
// to 2^12 for float32 and from 2^-32 to 2^20 for float64, all go to the same ones.
template <class T>
struct WordScale {
  static constexpr int kRadix = std::is_same_v<T, float> ? 32 : 52;
  static constexpr int kLowest = std::is_integral_v<T> ? 0 : (std::is_same_v<T, float> ? -299 : -2164);
  static constexpr int kHighest = std::is_integral_v<T> ? 128 : (std::is_same_v<T, float> ? 256 : 2048);
  static constexpr int kCount = words_for(kHighest - kLowest, kRadix);
};

// For words that one thread owns. AtomicAccess is its like for words that threads share.
struct OwnAccess {
  // Returns whether the word wrapped.
  ONEFOLD_INLINE static bool add(int64_t* word, int64_t part) {
#ifdef __CUDA_ARCH__
    const int64_t before = *word;
    *word = static_cast<int64_t>(static_cast<uint64_t>(before) + part);
    return has_wrapped(before, part);
#else
    int64_t after = 0;
    const bool wrapped = __builtin_add_overflow(*word, part, &after);
    *word = after;
    return wrapped;
#endif
  }

  ONEFOLD_INLINE static void mark(int64_t* marks, unsigned met) { *marks |= met; }

  // Returns whether this thread is to add `parts`, which then include those of the threads that are not.
  template <int kParts>
  ONEFOLD_INLINE static bool gather(const int64_t* /*word*/, int64_t (& /*parts*/)[kParts],
                                    int64_t /*stride*/) {
    return true;
  }
};

// Adds to `words`, which has kRadix, lowest(), count(), stride() and marks(), and whose reach(k, n) readies n
// words from k on and returns the first.
template <class Words, class Access>
struct CarryingSum {
  static constexpr int kRadix = Words::kRadix;

  Words words;

  ONEFOLD_INLINE void mark(unsigned met) const { Access::mark(words.marks(), met); }

  // For a value that is known to lie within the words.
  template <class T>
  ONEFOLD_INLINE void add_finite(T value) const {
    const Decoded<T> decoded(value);
    if constexpr (std::is_same_v<T, float>) {
      static_assert(kRadix + 24 <= kPartBits);
      const auto position = static_cast<unsigned>(decoded.exponent - words.lowest());
      const uint64_t part = static_cast<uint64_t>(decoded.significand()) << (position % kRadix);
      int64_t parts[] = {static_cast<int64_t>(part)};
      add_parts(static_cast<int>(position / kRadix), parts);
    } else {
      add_significand(decoded.significand(), decoded.exponent);
    }
  }

  // The same for value * 2^exponent, where the value is at most 2^53 in size.
  ONEFOLD_INLINE void add_significand(int64_t value, int exponent) const {
    WordParts<kRadix> split(value, static_cast<unsigned>(exponent - words.lowest()));
    add_parts(static_cast<int>(split.word), split.parts);
  }

  // For any int64_t or int128, and any exponent. What does not fit is marked.
  template <class Signed>
  ONEFOLD_INLINE void add_scaled(Signed value, int exponent) const {
    if (value == 0) return;
    int position = exponent - words.lowest();
    if (position < 0) {
      using Unsigned = std::conditional_t<sizeof(Signed) == 8, uint64_t, uint128>;
      const int kept = static_cast<int>(8 * sizeof(Signed)) + position;
      if (kept <= 0 || static_cast<Unsigned>(value) << kept != 0) return mark(kMetOutlier);
      value >>= -position;
      position = 0;
    }
    const int last = words.count() - 1;
    int word = lesser(position / kRadix, last);
    int shift = position - (word * kRadix);
    if (shift >= kPartBits) return mark(kMetOutlier);
    ONEFOLD_ROLLED
    for (; value != 0; ++word, shift = 0) {
      const bool fits = fits_bits(value, kPartBits - shift);
      if (!fits && word == last) return mark(kMetOutlier);
      const uint64_t shifted = static_cast<uint64_t>(value) << shift;
      int64_t parts[] = {static_cast<int64_t>(fits ? shifted : shifted & ((uint64_t{1} << kRadix) - 1))};
      value = fits ? 0 : value >> (kRadix - shift);
      if (parts[0] != 0) add_parts(word, parts);
    }
  }

  ONEFOLD_INLINE void add_any(double value) const {
    if (!is_finite(value)) return mark(mark_of(value));
    const Decoded<double> decoded(value);
    add_scaled(decoded.significand(), decoded.exponent);
  }

  // One part or two. Both are sent before either is looked at, so that a thread waits for memory once.
  template <int kParts>
  ONEFOLD_INLINE void add_parts(int word, int64_t (&parts)[kParts]) const {
    int64_t* const first = words.reach(word, kParts);
    if (!Access::gather(first, parts, words.stride())) return;
    const bool wrapped = Access::add(first, parts[0]);
    if constexpr (kParts == 2) {
      if (__builtin_expect(Access::add(first + words.stride(), parts[1]), 0)) carry(word + 1, parts[1] < 0);
    }
    if (__builtin_expect(wrapped, 0)) carry(word, parts[0] < 0);
  }

 private:
  ONEFOLD_INLINE void carry(int from, bool downwards) const {
    const int64_t unit = int64_t{1} << (64 - kRadix);
    ONEFOLD_ROLLED
    for (int word = from + 1; word < words.count(); ++word) {
      if (!Access::add(words.reach(word, 1), downwards ? -unit : unit)) return;
    }
    mark(kMetOutlier);
  }
};

// Words for reading: `count` of them, `stride` apart, of which the first weighs 2^lowest.
template <int kRadix>
struct WordSpan {
  const int64_t* words;
  int64_t stride;
  int count;
  int lowest;

  ONEFOLD_INLINE Unrounded unrounded() const {
    // From the top, while there is room. If words are left, the head has more bits than any rounding needs.
    int128 head = 0;
    int left = count;
    ONEFOLD_ROLLED
    while (left > 0 && fits_bits(head, 126 - kRadix))
      head = static_cast<int128>(static_cast<uint128>(head) << kRadix) + words[--left * stride];
    // Those add a small whole number, and a fraction in [0, 1).
    int128 below = 0;
    bool sticky = false;
    ONEFOLD_ROLLED
    for (int k = 0; k < left; ++k, below >>= kRadix) {
      below += words[k * stride];
      sticky |= static_cast<uint64_t>(below) << (64 - kRadix) != 0;
    }
    head += below;
    if (head == 0) return {};
    const auto magnitude = static_cast<uint128>(head < 0 ? -head - (sticky ? 1 : 0) : head);
    const auto high = static_cast<uint64_t>(magnitude >> 64);
    const int room = high != 0 ? leading_zeros(high) : 64 + leading_zeros(static_cast<uint64_t>(magnitude));
    return {magnitude << room, lowest + (kRadix * left) - room, sticky, head < 0};
  }

  // The bits of the nearest float, for a sum that has these marks.
  ONEFOLD_INLINE uint64_t rounded(FloatFormat format, int64_t marks) const {
    if (marks == 0) return round_to(format, unrounded());
    if (marks == kMetPositiveInfinity) return format.infinity();
    return marks == kMetNegativeInfinity ? format.sign() | format.infinity() : format.nan();
  }

  // For a `lowest` that is not negative. False if the value does not fit.
  ONEFOLD_INLINE bool to_integer(int128& value) const {
    uint128 wrapped = 0;
    for (int k = 0; k < count && lowest + (kRadix * k) < 128; ++k)
      wrapped += static_cast<uint128>(int128{words[k * stride]}) << (lowest + (kRadix * k));
    value = static_cast<int128>(wrapped);
    const Unrounded size = unrounded();
    return size.significand == 0 || size.exponent < 0 ||
           (size.exponent == 0 && size.negative && wrapped == uint128{1} << 127);
  }
};

}  // namespace onefold::detail
