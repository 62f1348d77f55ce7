// Counts and exact sums as unsigned numbers of several 32-bit words, least first. An addition carries at
// once, from what the atomic returned, so any number of threads may add at any time and nothing needs
// draining. The core's CarryingSum does the same with words of 64 bits, which a GPU cannot add to in shared
// memory with one instruction.
#pragma once

#include "onefold/exact/exact.hpp"

namespace onefold::detail {

// Returns the old value.
ONEFOLD_INLINE uint32_t fetch_add(uint32_t* word, uint32_t part, [[maybe_unused]] bool contended = true) {
#ifdef __CUDA_ARCH__
  return atomicAdd(word, part);
#else
  if (contended) return __atomic_fetch_add(word, part, __ATOMIC_RELAXED);
  return (*word += part) - part;
#endif
}

// Words that lie `stride` apart, so that a GPU can interleave copies of a table.
struct WordTable {
  uint32_t* words = nullptr;
  int stride = 1;
  bool contended = true;

  // Adds high * 2^64 + low, from word `first` on.
  ONEFOLD_INLINE void add(int64_t first, uint64_t low, uint32_t high = 0) const {
    uint32_t* const word = words + (first * stride);
    const uint32_t parts[3] = {static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32), high};
    // The two low words carry too often for a branch.
    uint64_t carry = 0;
    ONEFOLD_UNROLL
    for (int k = 0; k < 3; ++k) carry = add_word(word + (k * stride), carry + parts[k]);
    if (carry != 0) add_one(first + 3);
  }

  ONEFOLD_INLINE void add_one(int64_t first) const {
    for (uint32_t* word = words + (first * stride); add_word(word, 1) != 0;) word += stride;
  }

 private:
  // Adds up to 2^32, and returns the carry. Adding nothing touches nothing, so `word` may be past the end.
  ONEFOLD_INLINE uint64_t add_word(uint32_t* word, uint64_t amount) const {
    const auto part = static_cast<uint32_t>(amount);
    return (amount + (part == 0 ? 0 : fetch_add(word, part, contended))) >> 32;
  }
};

inline constexpr int kCountWords = 2;

// A fixed-point sum of up to 2^63 terms, just wide enough for their range. Negative terms are summed apart.
struct FixedPoint {
  int lowest = 0;  // the exponent of its last bit
  int length = 0;  // in words
  bool has_negatives = false;

  // For terms that are 0, or from `least` to `greatest` in magnitude.
  static FixedPoint covering(double least, double greatest, bool has_negatives) {
    const int lowest = Decoded<double>(lesser(least, greatest)).exponent;
    return {lowest, divide_up(Decoded<double>(greatest).exponent + 53 + 63 - lowest, 32), has_negatives};
  }

  ONEFOLD_INLINE int words() const { return has_negatives ? 2 * length : length; }

  ONEFOLD_INLINE void add(const WordTable& tally, int64_t first, double term) const {
    const Decoded<double> decoded(term);
    add(tally, first, decoded.magnitude, decoded.exponent, decoded.negative);
  }

  ONEFOLD_INLINE void add(const WordTable& tally, int64_t first, uint64_t magnitude, int exponent,
                          bool negative) const {
    if (magnitude == 0) return;
    const DigitParts split(magnitude, static_cast<unsigned>(exponent - lowest));
    tally.add(first + (negative ? length : 0) + split.digit,
              (static_cast<uint64_t>(split.parts[1]) << 32) | split.parts[0],
              static_cast<uint32_t>(split.parts[2]));
  }

  // `stored` is a sum's words, or several sums' added word by word in int64.
  template <class Word>
  ONEFOLD_INLINE void add_to(ValueSum& sum, const Word* stored) const {
    for (int k = 0; k < words(); ++k) {
      if (stored[k] != 0) sum.add(k < length ? stored[k] : -int64_t{stored[k]}, lowest + (32 * (k % length)));
    }
  }
};

}  // namespace onefold::detail
