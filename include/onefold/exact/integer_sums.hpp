// Exact sums of integers and of their squares, in words narrow enough to vectorise.
#pragma once

#include "onefold/exact/float.hpp"

namespace onefold::detail {

template <class T, bool kSquares>
class IntegerSums {
 public:
  // 2^15 terms below 2^16 fit an int32; as many below 2^34 leave an int64 room for a sum over lanes.
  static constexpr int kCapacity = 1 << 15;

  ONEFOLD_INLINE void add(T element) {
    const Widened<T> value = element;
    if constexpr (sizeof(T) == 8) {
      values_[0] += low_half(value);
      values_[1] += static_cast<int64_t>(value >> 32);
    } else {
      values_[0] += value;
    }
    if constexpr (kSquares) add_square(value);
  }

  // Hands over each word as (value, exponent), and starts again.
  template <class ValueSink, class SquareSink>
  ONEFOLD_INLINE void drain(ValueSink add_value, SquareSink add_square) {
    for (int k = 0; k < kValueWords; ++k) add_value(values_[k], 32 * k);
    if constexpr (kSquares) {
      for (int k = 0; k < kSquareWords; ++k) add_square(squares_[k], 32 * k);
    }
    *this = {};
  }

 private:
  static constexpr int kValueWords = sizeof(T) == 8 ? 2 : 1;
  static constexpr int kSquareWords = sizeof(T) < 4 ? 1 : sizeof(T) / 2;

  ONEFOLD_INLINE static int64_t low_half(uint64_t word) { return static_cast<int64_t>(word & 0xffffffff); }
  ONEFOLD_INLINE static int64_t high_half(uint64_t word) { return static_cast<int64_t>(word >> 32); }

  ONEFOLD_INLINE void add_square(Widened<T> value) {
    if constexpr (sizeof(T) < 4) {
      const uint32_t square = static_cast<uint32_t>(value) * static_cast<uint32_t>(value);
      squares_[0] += square;
    } else {
      auto magnitude = static_cast<BitsOf<T>>(value);
      if constexpr (std::is_signed_v<T>) magnitude = value < 0 ? -magnitude : magnitude;
      const uint64_t low = static_cast<uint32_t>(magnitude);
      squares_[0] += low_half(low * low);
      squares_[1] += high_half(low * low);
      if constexpr (sizeof(T) == 8) {
        const uint64_t high = magnitude >> 32;
        squares_[1] += 2 * low_half(low * high);
        squares_[2] += (2 * high_half(low * high)) + low_half(high * high);
        squares_[3] += high_half(high * high);
      }
    }
  }

  std::conditional_t<(sizeof(T) < 4), int32_t, int64_t> values_[kValueWords] = {};
  std::conditional_t<sizeof(T) == 1, uint32_t, int64_t> squares_[kSquareWords] = {};
};

}  // namespace onefold::detail
