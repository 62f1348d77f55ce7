// The part of an Accumulator that a CPU keeps out of its words: the sum of terms whose exponents lie close
// together, as one integer. Only a host adds to it. Anyone may read it.
#pragma once

#include "onefold/exact/carrying_words.hpp"

namespace onefold::detail {

// In each call, `words` is a CarryingSum with words for any term. A window takes floats or parts, never both.
struct HeldWindow {
  int128 sum = 0;
  int offset = 0;    // its unit is 2^(offset - kWidth), so that at first it is where everyday values are
  int patience = 0;  // it moves when so many more terms have missed it

  // It never reaches the subnormals or the infinities, so one test of the exponent's field serves for all.
  template <class T, class Sum>
  ONEFOLD_HOST_INLINE void add_float(T term, Sum words) {
    using Layout = FloatLayout<T>;
    constexpr BitsOf<T> kHidden = BitsOf<T>{1} << Layout::kFractionBits;
    const auto bits = bit_cast<BitsOf<T>>(term);
    const auto size = static_cast<int64_t>(bits & (Layout::kSign - 1));
    const int place = static_cast<int>(size >> Layout::kFractionBits) + kLeastUnit<T> - 1;
    const int64_t unless_zero = -size >> 63;
    const int64_t flip = static_cast<std::make_signed_t<BitsOf<T>>>(bits) >> ((8 * sizeof(T)) - 1);
    const auto magnitude = static_cast<int64_t>((bits & (kHidden - 1)) | kHidden) & unless_zero;
    if (try_add((magnitude ^ flip) - flip, place, unless_zero)) return;
    if (!is_finite(term)) return words.mark(mark_of(term));
    const Decoded<T> decoded(term);
    miss(decoded.significand(), decoded.exponent, kLeastUnit<T>, kGreatestUnit<T>, words);
  }

  // Adds value * 2^place, where the value is at most 2^53 in size.
  template <class Sum>
  ONEFOLD_HOST_INLINE void add_part(int64_t value, int place, Sum words) {
    if (!try_add(value, place, (value | -value) >> 63)) miss(value, place, -4096, 4096, words);
  }

  template <class Sum>
  ONEFOLD_INLINE void drain(const Sum& to) const {
    to.add_scaled(sum, offset - kWidth);
  }

 private:
  static constexpr int kWidth = 63;
  static constexpr int kBelow = 44;  // the binades that it reaches below the term that placed it

  // A zero, whatever its place, fits with no branch of its own: `unless_zero` is a mask.
  ONEFOLD_HOST_INLINE bool try_add(int64_t value, int place, int64_t unless_zero) {
    const auto shift = static_cast<unsigned>((place + kWidth - offset) & unless_zero);
    if (__builtin_expect(shift >= kWidth, 0)) return false;
    const int64_t scale = int64_t{1} << shift;
    int128 next = 0;
    if (__builtin_expect(__builtin_add_overflow(sum, int128{value} * scale, &next), 0)) return false;
    sum = next;
    return true;
  }

  // The call takes values, so that a loop can keep the window in registers. It stays within [lowest,
  // highest].
  template <class Sum>
  ONEFOLD_HOST_INLINE void miss(int64_t value, int place, int lowest, int highest, Sum words) {
    const HeldWindow held = *this;
    const bool moves = held.patience == 0;
    spill(value, place, moves ? held.sum : 0, held.offset, words);
    sum = moves ? 0 : held.sum;
    offset = moves ? lesser(greater(place - kBelow, lowest), highest - kWidth + 1) + kWidth : held.offset;
    patience = moves ? 64 : held.patience - 1;
  }

  template <class Sum>
  __attribute__((noinline)) static void spill(int64_t value, int place, int128 sum, int offset, Sum words) {
    words.add_significand(value, place);
    HeldWindow{sum, offset}.drain(words);
  }
};

}  // namespace onefold::detail
