// Sums of float32 values and of their squares with no float64 arithmetic, which most GPUs have little of.
#pragma once

#include "onefold/exact/portable.hpp"

namespace onefold::detail {

// A value of at most 2^top in size is cut into two integers of 22 bits, high 2^(top - 22) + low 2^(top - 44),
// and a rest. Adding 1.5 * 2^(top + 1) rounds it to the first unit, and leaves `high` in the sum's last bits.
// Every step is exact.
template <bool kSquares>
class LimbSums {
 public:
  static constexpr int kLimbBits = 22;
  static constexpr int kMostTerms = 256;  // so that the sums of the limbs fit in 32 bits

  // Between these, both biases and all that is added to them are normal floats.
  static constexpr int kLeastTop = -105;
  static constexpr int kGreatestTop = 125;

  ONEFOLD_INLINE void start(int top) { *this = LimbSums(top); }

  LimbSums() = default;

  // Returns the rest, which is 0 for a value of at least 2^(top - 21).
  ONEFOLD_INLINE float add(float value) {
    const int high = cut(value, high_bias_);
    const int low = cut(value, low_bias_);
    highs_ += high;
    lows_ += low;
    if constexpr (kSquares) {
      high_squares_ += int64_t{high} * high;
      products_ += int64_t{high} * low;
      low_squares_ += int64_t{low} * low;
    }
    return value;
  }

  // Hands over each part as (value, exponent). After n terms, each is at most n 2^44 + n 2^21.
  template <class ValueSink, class SquareSink>
  ONEFOLD_INLINE void drain(int top, ValueSink add_value, SquareSink add_square) const {
    const int unit = top - (2 * kLimbBits);
    add_value((highs_ * (int64_t{1} << kLimbBits)) + lows_, unit);
    if constexpr (kSquares) {
      add_square(high_squares_, 2 * (unit + kLimbBits));
      add_square(products_, (2 * unit) + kLimbBits + 1);
      add_square(low_squares_, 2 * unit);
    }
  }

 private:
  ONEFOLD_INLINE explicit LimbSums(int top) : high_bias_(bias_of(top)), low_bias_(bias_of(top - kLimbBits)) {}

  ONEFOLD_INLINE static float bias_of(int top) { return bit_cast<float>(((top + 128) << 23) | (1 << 22)); }

  // Takes the limb out of `value`.
  ONEFOLD_INLINE static int cut(float& value, float bias) {
    const float biased = value + bias;
    value -= biased - bias;
    return bit_cast<int>(biased) - bit_cast<int>(bias);
  }

  float high_bias_ = 0;
  float low_bias_ = 0;
  int highs_ = 0;
  int lows_ = 0;
  int64_t high_squares_ = 0;
  int64_t products_ = 0;
  int64_t low_squares_ = 0;
};

}  // namespace onefold::detail
